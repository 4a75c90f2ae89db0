// memory_recall over HTTP, against LanceDB's own hybrid query, in process, on the same rows and owner filter.
// The first 10,000 facts arrive one by one, and the rest by import. Each query's vector is made beforehand.
// npm run bench -- recall [SIZE...]
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startEmbedder } from '../../test/support/memory.ts';
import { startWhelk } from '../../test/support/whelk.ts';
import { importFacts, sentence } from '../facts.ts';
import { figure, median, report, sample } from '../measure.ts';

// Its hybrid query prints a deprecation note each time.
process.env.LANCEDB_LOG = 'error';
const { connect, Index, makeArrowTable, rerankers } = await import('@lancedb/lancedb');

const DIMENSIONS = 384;
const SINGLY = 10_000;
const QUERIES = 50;
const K = 10;

const bytesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => statSync(join(folder, name), { throwIfNoEntry: false }))
    .reduce((sum, file) => sum + (file?.isFile() ? file.size : 0), 0);

async function grow(whelk, texts, size) {
  const next = () => texts[texts.push(sentence(16)) - 1];
  const client = async () => {
    while (texts.length < Math.min(size, SINGLY)) await whelk.call('memory_ingest', { content: next() });
  };
  await Promise.all(Array.from({ length: 8 }, client));
  await importFacts(whelk, Array.from({ length: size - texts.length }, next));
}

/** Waits until the index has been written and compacted. */
async function settled(folder) {
  for (let before = -1, now = 0; before !== now; before = now, now = bytesIn(folder))
    await sleep(before < 0 ? 0 : 3000);
}

async function baseline(folder, texts, embedder) {
  const db = await connect(folder);
  let table = null;
  for (let from = 0; from < texts.length; from += 10_000) {
    const rows = texts
      .slice(from, from + 10_000)
      .map((text) => ({ text, owner: 'operator', vector: embedder.vectorOf(text) }));
    if (table) await table.add(rows);
    else table = await db.createTable('facts', makeArrowTable(rows), { mode: 'overwrite' });
  }
  await table.optimize({ cleanupOlderThan: new Date() });
  const numPartitions = Math.ceil(texts.length / 500);
  await table.createIndex('vector', {
    config: Index.ivfRq({ distanceType: 'cosine', numPartitions, maxIterations: 10, sampleRate: 64 }),
  });
  await table.createIndex('text', { config: Index.fts() });
  await table.createIndex('owner', { config: Index.bitmap() });
  const fusion = await rerankers.RRFReranker.create();
  return (query, vector) =>
    table
      .query()
      .fullTextSearch(query)
      .nearestTo(vector)
      .distanceType('cosine')
      .where("owner = 'operator'")
      .select(['text'])
      .rerank(fusion)
      .limit(K)
      .toArray();
}

export default async function run(args) {
  const asked = args.map(Number).filter((size) => size > 0);
  using embedder = await startEmbedder({ dimensions: DIMENSIONS });
  await using whelk = await startWhelk({ config: { memory: { embeddings: embedder.config } } });
  const texts = [];
  const queries = Array.from({ length: QUERIES }, () => sentence(6));
  const vectors = queries.map(embedder.vectorOf);
  for (const size of asked.length > 0 ? asked : [10_000, 100_000]) {
    await grow(whelk, texts, size);
    await settled(whelk.dataDir);
    const hybrid = await baseline(join(whelk.dir, 'baseline'), texts, embedder);
    const ask = (at) => whelk.call('memory_recall', { query: queries[at % QUERIES], k: K });
    const askLance = (at) => hybrid(queries[at % QUERIES], vectors[at % QUERIES]);
    // In turns, so that a change in the machine's load falls on both.
    const samples = [[], []];
    for (let round = 0; round < 5; round++) {
      for (const [side, work] of [ask, askLance].entries())
        samples[side].push(...(await sample(QUERIES, work, round ? 0 : QUERIES)));
    }
    const [ours, theirs] = samples.map(median);
    const facts = `${size.toLocaleString('en')} facts`;
    report(`Recall at ${facts}, p50`, {
      whelk: figure(ours, 'ms'),
      against: `LanceDB hybrid ${figure(theirs, 'ms')}`,
      target: 'no slower',
      met: ours <= theirs,
    });
    const raw = texts.reduce((sum, text) => sum + text.length + 4 * DIMENSIONS, 0);
    report(`Disk at ${facts}`, {
      whelk: figure(bytesIn(whelk.dataDir) / 1e6, 'MB'),
      against: `text and vectors ${figure(raw / 1e6, 'MB')}`,
    });
  }
}
