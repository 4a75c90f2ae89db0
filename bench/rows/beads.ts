// The task graph at 1,000 and 100,000 beads, over HTTP, and the size of the tool list.
import { outsideClient } from '../../test/support/mcp-client.ts';
import { startWhelk } from '../../test/support/whelk.ts';
import { figure, median, report, sample, timeOf } from '../measure.ts';

const IMPORT_LINES = 10_000;
const CLAIMERS = 20;
const DRAINED = 1000;

/** Of every ten, the seven most urgent are not ready: four closed, two blocked and one deferred. */
function lineOf(index) {
  const kind = index % 10;
  return JSON.stringify({
    id: `b-${index}`,
    title: `Bead number ${index}`,
    status: kind < 4 ? 'closed' : 'open',
    priority: kind < 7 ? 0 : 2,
    dependencies: kind === 4 || kind === 5 ? [{ depends_on_id: `b-${index - kind + 6}` }] : undefined,
    defer_until: kind === 6 ? '2999-01-01T00:00:00Z' : undefined,
  });
}

async function measureBoard(size) {
  await using whelk = await startWhelk();
  const line = (name, ms, against) =>
    report(`${name}, ${size.toLocaleString('en')} beads`, { whelk: figure(ms, 'ms'), against });
  const p50 = async (name, input) => median(await sample(100, () => whelk.call(name, input), 20));
  const importAll = async () => {
    for (let from = 0; from < size; from += IMPORT_LINES) {
      const lines = Array.from({ length: Math.min(IMPORT_LINES, size - from) }, (_, index) => lineOf(from + index));
      await whelk.call('beads_import', { jsonl: lines.join('\n') });
    }
  };
  line('Import', await timeOf(importAll));
  line(
    'beads_ready of 100, p50',
    await p50('beads_ready', { limit: 100 }),
    `an empty call takes ${figure(await p50('notes_list'), 'ms')}`,
  );
  line('beads_list of 100, p50', await p50('beads_list', { limit: 100 }));
  line('beads_claim, p50', await p50('beads_claim'));
  line('beads_create with a dependency, p50', await p50('beads_create', { title: 'New', depends_on: ['b-7'] }));
  line('Export', await timeOf(() => whelk.call('beads_export')));
}

async function measureDrain(whelk) {
  const lines = Array.from({ length: DRAINED }, (_, index) => JSON.stringify({ id: `b-${index}`, title: 'Work' }));
  await whelk.call('beads_import', { jsonl: lines.join('\n') });
  const taken = [];
  async function claimer() {
    for (let bead = await whelk.call('beads_claim'); bead.claimed; bead = await whelk.call('beads_claim')) {
      taken.push(bead.id);
      await whelk.call('beads_close', { issue_id: bead.id });
    }
  }
  const ms = await timeOf(() => Promise.all(Array.from({ length: CLAIMERS }, claimer)));
  const met = taken.length === DRAINED && new Set(taken).size === DRAINED;
  report(`${CLAIMERS} claimers claim and close 1,000 beads`, {
    whelk: figure(ms, 'ms'),
    target: 'each taken once',
    met,
  });
}

export default async function run() {
  for (const size of [1000, 100_000]) await measureBoard(size);
  await using whelk = await startWhelk();
  await measureDrain(whelk);
  const tools = await (await outsideClient(whelk)).tools();
  const bytes = Buffer.byteLength(JSON.stringify(tools));
  report(`The list of all ${tools.length} tools`, {
    whelk: `${bytes.toLocaleString('en')} bytes`,
    target: 'under 12,000',
    met: bytes < 12_000,
  });
}
