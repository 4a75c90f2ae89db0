// Made-up facts and questions, the same on every run.
import { setTimeout as sleep } from 'node:timers/promises';

let seed = 1;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}

/** As in a language, a few words are in most texts, and most words in few. */
export const sentence = (length) => Array.from({ length }, () => `wo${Math.floor(20_000 ** random())}`).join(' ');

/** Imports facts, and waits until every fact has its vector. */
export async function importFacts(whelk, texts) {
  for (let from = 0; from < texts.length; from += 1000)
    await whelk.call('memory_import', { facts: texts.slice(from, from + 1000).map((content) => ({ content })) });
  while ((await whelk.call('memory_status')).unembedded > 0) await sleep(200);
}
