// Warm turns with 10,000 facts in memory. Every message is new, so each is embedded and searched for.
import { importFacts, sentence } from '../facts.ts';
import { figure, median, report, sample } from '../measure.ts';
import { startShipped, turn, turnsPerSecond } from '../servers.ts';

export default async function run() {
  await using whelk = await startShipped();
  await importFacts(
    whelk,
    Array.from({ length: 10_000 }, () => sentence(8)),
  );
  const ask = (thread) => turn(whelk, thread, sentence(6));
  for (const provider of ['local', 'none']) {
    await whelk.reconfigure({ memory: { embeddings: { provider } } });
    const name = `10,000 facts, embedder ${provider}`;
    report(`Warm turn, p50, ${name}`, { whelk: figure(median(await sample(200, () => ask('thread-0'), 200)), 'ms') });
    await turnsPerSecond(ask, 10);
    report(`32 threads, ${name}`, { whelk: figure(await turnsPerSecond(ask, 30), 'turns/s') });
  }
}
