export const percentile = (samples, share) =>
  samples.toSorted((a, b) => a - b)[Math.min(samples.length - 1, Math.floor(samples.length * share))];

export const median = (samples) => percentile(samples, 0.5);

export async function timeOf(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Milliseconds of each of `count` runs, after `warmup` that are not counted. */
export async function sample(count, work, warmup = 0) {
  const samples = [];
  for (let index = -warmup; index < count; index++) {
    const ms = await timeOf(() => work(index + warmup));
    if (index >= 0) samples.push(ms);
  }
  return samples;
}

export const figure = (value, unit = '') => `${Number(value.toPrecision(3)).toLocaleString('en')}${unit && ` ${unit}`}`;

/** One line of results. `met` says whether the target was reached, where there is one. */
export function report(name, { whelk, against = '', target, met }) {
  const verdict = target ? `target ${target}: ${met ? 'met' : 'MISSED'}` : '';
  console.log(`${name.padEnd(52)} ${whelk.padEnd(14)} ${[against, verdict].filter(Boolean).join('; ')}`.trimEnd());
}
