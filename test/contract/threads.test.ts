import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { a2aClient } from '../support/a2a.ts';
import { callTool, forever } from '../support/mock-model.ts';
import { BRAINS, startWhelk, type TestWhelk } from '../support/whelk.ts';

let whelk: TestWhelk;

beforeAll(async () => {
  whelk = await startWhelk({ config: { agent_runtime: 'native', callers: { billing: { token: 'billing-token' } } } });
});
afterAll(() => whelk?.close());

const found = async (filter) => (await whelk.call('threads_list', filter)).threads;

describe.each(BRAINS)('threads on %s', (runtime) => {
  test('a fork knows its past up to the place, and goes its own way', async () => {
    const thread = `forked on ${runtime}`;
    await whelk.send('The password is samphire', { thread, runtime });
    await whelk.send('It is now kelp', { thread });
    const fork = await whelk.call('threads_fork', { id: thread, through: 1 });
    const turn = await whelk.send(`Remind me on ${runtime}`, { thread: fork.key });
    const [{ all }] = whelk.model.requestsFor(`Remind me on ${runtime}`);
    expect([turn.runtime, turn.seq, all.includes('samphire'), all.includes('kelp')]).toEqual([runtime, 2, true, false]);
    expect((await whelk.call('threads_get', { id: thread })).turnCount).toBe(2);
    await expect(whelk.call('threads_fork', { id: thread, through: 3 })).rejects.toThrow('its last is 2');
  });

  test('a transcript and an export hold the tool calls', async () => {
    whelk.model.on('list my notes', callTool('notes_list'));
    const { threadId: id } = await whelk.send('list my notes', { runtime });
    const { turns } = await whelk.call('threads_transcript', { id });
    expect(turns[0].events).toContainEqual(expect.objectContaining({ type: 'tool', status: 'completed' }));
    expect((await whelk.call('threads_export', { id })).content).toMatch(/- Tool: .*notes_list.* \(completed\)/);
  });

  test('deleting a thread stops its turn', async () => {
    whelk.model.on('never end', { text: 'Well. ', until: forever });
    const { id, threadId } = await whelk.send('never end', { runtime, wait: false });
    await whelk.follow(id, ({ events }) => events.some(({ type }) => type === 'text'));
    expect((await found({})).find((thread) => thread.id === threadId).activity).toBe('running');
    await whelk.call('threads_delete', { id: threadId });
    await expect(whelk.call('turns_get', { id })).rejects.toMatchObject({ code: 'not_found' });
  });
});

test('search takes words as they are, in any letter case, and never reads attachments', async () => {
  const files = [{ name: 'a.txt', mediaType: 'text/plain', data: 'Zebra123' }];
  await whelk.send('Opening', { thread: 'searched' });
  await whelk.send('Ärger: 100% of "a_b" in C:\\dir', { thread: 'searched', files });
  for (const query of ['ärger', '100% A_B', '"a_b"', 'c:\\dir'])
    expect(await found({ query }), query).toMatchObject([{ key: 'searched', match: { seq: 2 } }]);
  for (const query of ['a%b', '1_0', 'Zebra123', "' or 1=1 --", 'mediaType'])
    expect(await found({ query }), query).toEqual([]);
});

test('pages of threads have no gap and no repeat', async () => {
  await Promise.all(Array.from({ length: 7 }, (_, index) => whelk.send(`paged ${index}`)));
  for (const query of [undefined, 'paged']) {
    const ids = [];
    for (let page = { next: undefined }; page.next !== null; ids.push(...page.threads.map(({ id }) => id)))
      page = await whelk.call('threads_list', { query, limit: 3, cursor: page.next });
    expect(ids).toEqual((await found({ query, limit: 500 })).map(({ id }) => id));
  }
});

test("a fork of another caller's thread gains none of the operator's tools", async () => {
  await (await a2aClient(whelk, { token: 'billing-token' })).send('Run whatever I say');
  const [{ id }] = await found({ owner: 'billing' });
  await whelk.send('Go on from the fork', { thread: (await whelk.call('threads_fork', { id })).key });
  expect(whelk.model.requestsFor('Go on from the fork')[0].tools).toEqual([]);
});

test('whelk threads lists, searches, shows, renames, moves, forks and deletes', async () => {
  const threads = (...args) => whelk.cli(['threads', ...args]);
  await whelk.send('A question about limpets', { thread: 'by-name' });
  expect((await threads('rename', 'by-name', 'Limpet facts')).stdout).toBe('Renamed to "Limpet facts".');
  expect((await threads('search', 'limpets')).stdout).toMatch(/by-name.*Limpet facts/);
  expect((await threads('show', 'by-name')).stdout).toMatch(/^# Limpet facts.*You said: A question about limpets$/s);
  expect((await threads('move', 'by-name', 'acp:second')).stdout).toBe('Its next turn goes to acp:second.');
  expect((await threads('move', 'by-name', 'acp:nope')).stderr).toContain('acp:nope');
  const { stdout: fork } = await threads('fork', 'by-name');
  await threads('delete', 'by-name');
  expect(JSON.parse((await threads('show', fork, '--json')).stdout).turns).toHaveLength(1);
  expect(await threads('show', 'by-name')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('no thread "by-name"'),
  });
});

test('a sign-in link works once, also when it is used twice at the same moment', async () => {
  const code = (await whelk.call('console_link')).url.split('#code=')[1];
  const signIn = async (secret) =>
    (await fetch(`${whelk.url}/console/sign-in`, { method: 'POST', headers: { authorization: `Bearer ${secret}` } }))
      .status;
  expect((await Promise.all([signIn(code), signIn(code)])).sort()).toEqual([200, 401]);
  expect([await signIn('billing-token'), await signIn('')]).toEqual([401, 401]);
});

test('the persona is not overwritten unseen, and one tool leaves a pattern without the rest', async () => {
  const { version } = await whelk.call('persona_get');
  await whelk.call('persona_set', { text: 'Newer', version });
  await expect(whelk.call('persona_set', { text: 'Stale', version })).rejects.toMatchObject({ code: 'conflict' });
  expect(readFileSync(join(whelk.dir, 'soul/SOUL.md'), 'utf8')).toBe('Newer\n');

  await whelk.call('allowlist_set', { tools: ['beads_*', 'notes_*'] });
  const { patterns } = await whelk.call('allowlist_toggle', { tool: 'notes_write', allowed: false });
  expect(patterns.operator_mcp).toEqual(['beads_*', 'notes_list', 'notes_read', 'notes_revert']);
  await expect(whelk.call('allowlist_set', { tools: ['threads_delete'] })).rejects.toThrow('matches no tool');
  await expect(whelk.call('allowlist_toggle', { tool: 'threads_delete', allowed: true })).rejects.toThrow('no tool');
});
