import { setTimeout as sleep } from 'node:timers/promises';

const REPORT = `process.on('SIGUSR2', () => { gc(); gc(); const { heapUsed, external } = process.memoryUsage(); console.error('live bytes', heapUsed + external, '.'); })`;

/** The environment of a server that `liveBytes` can ask. */
export const REPORTS_MEMORY = {
  NODE_OPTIONS: `--expose-gc --import=data:text/javascript,${encodeURIComponent(REPORT)}`,
};

/** What a server holds after a full collection. Its resident size also counts garbage, and so is no measure of leaks. */
export async function liveBytes(whelk) {
  const from = whelk.output.length;
  const reported = () => /live bytes (\d+) \./.exec(whelk.output.slice(from))?.[1];
  whelk.process.kill('SIGUSR2');
  while (!reported()) await sleep(10);
  return Number(reported());
}
