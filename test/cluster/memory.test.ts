import { expect, test } from 'vitest';
import { isExtraction, memoryBlock, onExtraction, startEmbedder } from '../support/memory.ts';
import { startWhelk } from '../support/whelk.ts';

test('what one node stores, learns or forgets holds on another at once', async () => {
  using embedder = await startEmbedder({ synonyms: { automobile: 'volvo' } });
  const memory = { write_back: true, quiet: '50ms', embeddings: embedder.config };
  await using first = await startWhelk({ config: { memory } });
  await using second = await startWhelk({ model: first.model, config: { memory, database: first.config.database } });
  const nodes = [first, second];
  const recall = async (node, query) => (await node.call('memory_recall', { query, k: 1 })).results[0]?.content;

  const stored = await Promise.all(nodes.map((node) => node.call('memory_ingest', { content: 'A Volvo' })));
  expect(stored.map(({ status }) => status).sort()).toEqual(['known', 'stored']);
  for (const node of nodes) expect(await recall(node, 'automobile')).toBe('A Volvo');

  await first.call('memory_forget', { id: stored[0].id });
  expect(await recall(second, 'volvo')).toBeUndefined();

  for (let count = 0; count < 10; count++) {
    await nodes[count % 2].call('memory_ingest', { content: `Crate c${count}x` });
    expect(await recall(nodes[(count + 1) % 2], `c${count}x`)).toBe(`Crate c${count}x`);
  }

  // The first node leads, so it learns from a turn of the second.
  onExtraction(first.model, ({ said }) => (said.endsWith('?') ? [] : said));
  await second.send('My kayak is yellow');
  await expect.poll(() => recall(second, 'kayak')).toBe('My kayak is yellow');
  expect(first.model.requestsFor(isExtraction)).toHaveLength(1);
  await first.send('Which colour is my kayak?');
  expect(memoryBlock(first.model.requestsFor('Which colour')[0])).toContain('yellow');
});
