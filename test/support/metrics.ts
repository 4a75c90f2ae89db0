import { TOKEN } from './whelk.ts';

/** One figure without labels from `/metrics`, such as `process_resident_memory_bytes`. */
export async function metricOf(whelk, name) {
  const response = await fetch(`${whelk.url}/metrics`, { headers: { authorization: `Bearer ${TOKEN}` } });
  return Number(new RegExp(`^${name} (.+)$`, 'm').exec(await response.text())?.[1]);
}
