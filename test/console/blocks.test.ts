import fc from 'fast-check';
import { marked } from 'marked';
import { expect, test } from 'vitest';
import { segmentsAfter } from '../../src/console/chat/segments.ts';
import { splitBlocks } from '../../src/console/markdown/blocks.ts';

const LINES = [
  '',
  '',
  'text',
  'more *text*',
  '# title',
  '- item',
  '  nested',
  '1. first',
  '```',
  '```js',
  '    indented',
  '> quote',
  '| a | b |',
  '|---|---|',
  '---',
  '<div>',
  '\tx',
];

const html = (text) => marked.parse(text).replace(/\s+/g, '');

test('Markdown that is split into blocks as it streams reads as the whole does', () => {
  const document = fc.array(fc.constantFrom(...LINES), { maxLength: 25, size: 'max' }).map((lines) => lines.join('\n'));
  fc.assert(
    fc.property(document, fc.integer({ min: 1, max: 20 }), (text, step) => {
      let blocks = splitBlocks('');
      for (let end = step; end < text.length + step; end += step) blocks = splitBlocks(text.slice(0, end), blocks);
      expect(blocks.pieces.join('')).toBe(text);
      expect(blocks.pieces.map(html).join('')).toBe(html(text));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("a turn's events give the same transcript however they are batched", () => {
  const event = fc.oneof(
    fc.record({ type: fc.constantFrom('text', 'thought'), text: fc.string() }),
    fc.record({
      type: fc.constant('tool'),
      id: fc.constantFrom('a', 'b'),
      status: fc.constantFrom('running', 'completed'),
    }),
    fc.constantFrom({ type: 'attempt', runtime: 'native' }, { type: 'plan', entries: [] }, { type: 'usage' }),
  );
  fc.assert(
    fc.property(fc.array(fc.array(event)), (batches) => {
      expect(batches.reduce((earlier, batch) => segmentsAfter(batch, earlier), [])).toEqual(
        segmentsAfter(batches.flat()),
      );
    }),
    { seed: 1 },
  );
});
