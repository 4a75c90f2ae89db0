import { afterAll, beforeAll, expect, test } from 'vitest';
import { pdfOf } from './support/pdf.ts';
import { startWhelk, type TestWhelk } from './support/whelk.ts';

const GUIDE = `---
title: Guide
---
# Harbour

## Fees

Mooring costs 12 euros.

\`\`\`sh
# not a heading
\`\`\`

## Hours

The gate shuts at dusk.
`;

const PAGE = `<html><head><title>T</title><style>p{}</style></head><body><nav>Menu</nav><script>alert(1)</script>
<h1>Tides</h1><h2>Spring <em>tides</em></h2><p>Highest at full&nbsp;moon &amp; new moon.</p></body></html>`;

let whelk: TestWhelk;
const ingest = async (...args) => {
  const { stdout, stderr, exitCode } = await whelk.cli(['memory', 'ingest', '--json', ...args]);
  return { ...JSON.parse(stdout), stderr, exitCode };
};
const chunksOf = async (name) =>
  (await whelk.call('memory_list', { source: `${whelk.dir}/docs/${name}` })).facts.reverse();

beforeAll(async () => {
  const docs = {
    'guide.md': GUIDE,
    'deep/tides.HTML': PAGE,
    'notes.txt': 'Buy rope.',
    'chart.pdf': pdfOf('The reef lies north'),
    'broken.pdf': 'no pdf',
    'wide.txt': Buffer.from('\uFEFFwide', 'utf16le'),
    'photo.png': 'x',
    '.git/hidden.md': 'hidden',
  };
  whelk = await startWhelk({
    files: Object.fromEntries(Object.entries(docs).map(([name, text]) => [`docs/${name}`, text])),
  });
});
afterAll(() => whelk.close());

test('a folder is chunked by structure; unreadable files are named, and the rest go on', async () => {
  const { files, failed, stderr, exitCode } = await ingest('docs', 'missing.md');
  expect([exitCode, files.length]).toEqual([1, 4]);
  expect(stderr).toContain('[7/7]');
  expect(failed.map(({ problem }) => problem)).toEqual([
    expect.stringMatching(/broken.pdf was not read: Invalid PDF/),
    expect.stringMatching(/wide.txt was not read: it is not UTF-8/),
    expect.stringMatching(/missing.md was not read: there is no such file/),
  ]);
  expect(await chunksOf('guide.md')).toMatchObject([
    {
      heading: 'Harbour > Fees',
      content: 'Mooring costs 12 euros.\n\n```sh\n# not a heading\n```',
      origin: 'document',
    },
    { heading: 'Harbour > Hours', content: 'The gate shuts at dusk.' },
  ]);
  expect(await chunksOf('deep/tides.HTML')).toMatchObject([
    { heading: 'Tides > Spring tides', content: 'Highest at full\u00a0moon & new moon.' },
  ]);
  expect((await whelk.call('memory_recall', { query: 'reef' })).results).toMatchObject([
    { heading: 'page 1', content: 'The reef lies north' },
  ]);
});

test('a changed file replaces only its changed chunks, however it was saved', async () => {
  const [fees] = await chunksOf('guide.md');
  whelk.write('docs/guide.md', `\uFEFF${GUIDE.replace('dusk', 'midnight').replaceAll('\n', ' \r\n')}`);
  expect((await ingest('docs/guide.md')).files).toMatchObject([{ chunks: 2, added: 1, removed: 1 }]);
  expect(await chunksOf('guide.md')).toMatchObject([{ id: fees.id }, { content: 'The gate shuts at midnight.' }]);
  expect((await whelk.call('memory_recall', { query: 'dusk' })).results).toEqual([]);
  expect((await whelk.cli(['memory', 'forget', '--source', 'docs/guide.md'])).stdout).toBe('Forgot 2 facts.');
});
