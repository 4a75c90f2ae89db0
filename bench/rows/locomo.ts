// Recall@10 on LoCoMo, through memory_ingest and memory_recall: npm run bench -- locomo FILE [none]
// FILE is a list of {entries: [{id, source, text}], questions: [{question, evidence: [id]}]}. `none` uses keywords alone.
import { readFileSync } from 'node:fs';
import { startWhelk } from '../../test/support/whelk.ts';
import { report } from '../measure.ts';

const TARGET = 0.72;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** The share of each question's evidence that comes back, from a memory that holds this conversation alone. */
async function sharesFound({ entries, questions }, provider) {
  await using whelk = await startWhelk({ config: { memory: { embeddings: { provider } } } });
  const factOf = new Map();
  for (const { id, text, source } of entries)
    factOf.set(id, (await whelk.call('memory_ingest', { content: text, source })).id);
  const shares = [];
  for (const { question, evidence } of questions) {
    const { results } = await whelk.call('memory_recall', { query: question, k: 10 });
    shares.push(mean(evidence.map((entry) => Number(results.some(({ id }) => id === factOf.get(entry))))));
  }
  return shares;
}

export default async function run(args) {
  const file = args.find((arg) => arg.endsWith('.json'));
  if (!file) return console.log('Not run. It needs the data set: npm run bench -- locomo FILE.json');
  const provider = args.includes('none') ? 'none' : 'local';
  const all = [];
  for (const [index, conversation] of JSON.parse(readFileSync(file, 'utf8')).entries()) {
    const shares = await sharesFound(conversation, provider);
    all.push(...shares);
    report(`${conversation.conversation ?? index + 1}, ${shares.length} questions`, { whelk: mean(shares).toFixed(3) });
  }
  const verdict = provider === 'local' && { target: `${TARGET}`, met: mean(all) >= TARGET };
  report(`Recall@10, ${all.length} questions, embedder ${provider}`, { whelk: mean(all).toFixed(3), ...verdict });
}
