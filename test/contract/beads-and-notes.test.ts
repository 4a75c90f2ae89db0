import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { forever } from '../support/mock-model.ts';
import { brainCalls, unique } from '../support/tools.ts';
import { BRAINS, startWhelk, type TestWhelk } from '../support/whelk.ts';

const callers = Object.fromEntries(['crowd', 'guest'].map((name) => [name, { token: `${name}-token` }]));

let whelk: TestWhelk;
beforeAll(async () => {
  whelk = await startWhelk({ config: { callers } });
});
afterAll(() => whelk.close());

test('20 claimers drain 1,000 beads, and none is taken twice', async () => {
  // Every tenth waits on the one before it, so beads become ready while the claimers work.
  const lines = Array.from({ length: 1000 }, (_, index) =>
    JSON.stringify({
      id: `b-${index}`,
      title: 'Shell',
      priority: index % 3,
      dependencies: index % 10 === 9 ? [{ depends_on_id: `b-${index - 1}` }] : [],
    }),
  );
  await whelk.call('beads_import', { jsonl: lines.join('\n') });
  const taken = [];
  async function claimer(assignee) {
    while (true) {
      const { claimed, id } = await whelk.call('beads_claim', { assignee });
      if (!claimed) return;
      taken.push(id);
      await whelk.call('beads_close', { issue_id: id });
    }
  }
  await Promise.all(Array.from({ length: 20 }, (_, index) => claimer(`agent-${index}`)));
  expect([taken.length, new Set(taken).size]).toEqual([1000, 1000]);
  for (let index = 9; index < 1000; index += 10)
    expect(taken.indexOf(`b-${index}`)).toBeGreaterThan(taken.indexOf(`b-${index - 1}`));
});

describe.each(BRAINS)('on %s', (runtime) => {
  const thread = `board-${runtime}`;
  const use = (name, input) => brainCalls(whelk, name, input, { runtime, thread });
  const json = async (name, input) => (await use(name, input)).json;
  const idsOf = async (name, input) => (await json(name, input)).beads.map(({ id }) => id);

  test('a brain plans, claims and closes beads, and its result is remembered', async () => {
    const first = await json('beads_create', { title: `Survey the ${runtime} reef`, priority: 0 });
    const second = await json('beads_create', { title: 'Chart it', depends_on: [first.id] });
    expect(second).toMatchObject({ status: 'open', priority: 2, blocked: true });
    expect(await idsOf('beads_ready')).toContain(first.id);
    expect(await idsOf('beads_ready')).not.toContain(second.id);
    expect((await use('beads_link', { issue_id: first.id, depends_on_id: second.id })).text).toContain('cycle');

    expect(await json('beads_claim')).toMatchObject({ id: first.id, claimed: true, assignee: `thread:${thread}` });
    await expect(whelk.call('beads_claim', { issue_id: first.id })).rejects.toThrow(`claimed by thread:${thread}`);
    await json('beads_update', { issue_id: first.id, comment: 'Half done' });
    await json('beads_close', { issue_id: first.id, reason: 'It has 41 corals', remember: true });

    expect(await json('beads_show', { issue_id: first.id })).toMatchObject({
      status: 'closed',
      comments: [{ text: 'Half done' }],
      dependents: [{ issue_id: second.id, type: 'blocks' }],
    });
    expect(await idsOf('beads_ready')).toContain(second.id);
    expect(await idsOf('beads_list')).not.toContain(first.id);
    expect(await idsOf('beads_list', { include_closed: true, limit: 400 })).toContain(first.id);
    expect((await whelk.call('memory_list')).facts).toContainEqual(
      expect.objectContaining({ content: `Survey the ${runtime} reef: It has 41 corals`, source: `bead:${first.id}` }),
    );
  });

  test('the bead of a turn that dies comes back at once', async () => {
    const { id } = await whelk.call('beads_create', { title: 'Dredge' });
    const message = unique('claim and hang');
    whelk.model.on(message, ({ results }) =>
      results.length > 0
        ? { text: 'working', until: forever }
        : { calls: [{ name: 'beads_claim', input: { issue_id: id } }] },
    );
    const turn = await whelk.send(message, { runtime, thread, wait: false });
    await expect.poll(() => whelk.call('beads_show', { issue_id: id })).toMatchObject({ status: 'in_progress' });
    await whelk.call('turns_cancel', { id: turn.id });
    expect(await whelk.call('beads_claim', { issue_id: id })).toMatchObject({ claimed: true });
  });

  test('a brain writes, reads and reverts notes', async () => {
    const tab = `Log ${runtime}`;
    await json('notes_write', { tab, content: 'one' });
    await json('notes_write', { tab: tab.toUpperCase(), content: 'two' });
    await json('notes_write', { tab, content: 'oops', mode: 'replace' });
    await json('notes_revert', { tab });
    expect((await json('notes_read', { tab })).tabs).toMatchObject([{ tab, content: 'one\ntwo', version: 4 }]);
    expect((await json('notes_list')).tabs).toContainEqual(expect.objectContaining({ tab, chars: 7 }));
  });

  test('a wrong argument comes back as a tool error that says what to fix', async () => {
    const { turn, text } = await use('beads_create', { titel: 'x', priority: 9 });
    expect(text).toMatch(/title.*priority: expected 0 \(most urgent\) to 4.*titel/);
    const { events } = await whelk.follow(turn.id);
    expect(events).toContainEqual(expect.objectContaining({ type: 'tool', status: 'failed' }));
  });
});

test('a lease that runs out frees its bead, and its holder can renew it', async () => {
  const { id: issue_id } = await whelk.call('beads_create', { title: 'Leased' });
  await whelk.call('beads_claim', { issue_id, assignee: 'ann' });
  await expect(whelk.call('beads_claim', { issue_id, assignee: 'bo' })).rejects.toThrow('claimed by ann');
  await whelk.call('beads_claim', { issue_id, assignee: 'ann', lease_seconds: 0.05 });
  await expect.poll(async () => (await whelk.call('beads_ready')).beads.map(({ id }) => id)).toContain(issue_id);
  expect(await whelk.call('beads_claim', { issue_id, assignee: 'bo' })).toMatchObject({ assignee: 'bo' });
});

test('two links that would close a cycle between them cannot both be made', async () => {
  const [a, b] = await Promise.all(['A', 'B'].map((title) => whelk.call('beads_create', { title })));
  const link = (from, to) => whelk.call('beads_link', { issue_id: from.id, depends_on_id: to.id });
  const results = await Promise.allSettled([link(a, b), link(b, a)]);
  expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
});

test('concurrent writers of a tab lose nothing', async () => {
  const crowd = whelk.as('crowd-token');
  const lines = Array.from({ length: 60 }, (_, index) => `line ${index}`);
  await Promise.all(lines.map((content) => crowd.call('notes_write', { tab: 'shared', content })));
  const [{ content, version }] = (await crowd.call('notes_read', { tab: 'shared' })).tabs;
  expect(content.split('\n').sort()).toEqual(lines.toSorted());

  const replace = (text) => crowd.call('notes_write', { tab: 'shared', content: text, mode: 'replace', version });
  const results = await Promise.allSettled([replace('mine'), replace('yours')]);
  expect(results.flatMap(({ reason }) => reason?.code ?? [])).toEqual(['conflict']);
});

test("a caller cannot reach another's beads or notes", async () => {
  const guest = whelk.as('guest-token');
  const { id } = await whelk.call('beads_create', { title: 'Private' });
  await whelk.call('notes_write', { tab: 'private', content: 'x' });
  expect((await guest.call('beads_list')).beads).toEqual([]);
  expect(await guest.call('beads_claim')).toMatchObject({ claimed: false });
  expect((await guest.call('notes_read')).tabs).toEqual([]);
  for (const [name, input] of [
    ['beads_show', { issue_id: id }],
    ['beads_close', { issue_id: id }],
    ['beads_create', { title: 'x', depends_on: [id] }],
    ['notes_revert', { tab: 'private' }],
  ])
    await expect(guest.call(name, input)).rejects.toMatchObject({ code: 'not_found' });
});
