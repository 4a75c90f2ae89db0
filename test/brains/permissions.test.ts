import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { order, startFaulty, stateOf } from '../support/faulty.ts';
import type { TestWhelk } from '../support/whelk.ts';

let whelk: TestWhelk;
let workspace: string;
const send = (behaviour, argument, options = {}) =>
  whelk.send(order(behaviour, argument), { thread: 'main', ...options });
const at = (kind, path) => ({ kind, title: `${kind} ${path}`, locations: [{ path }] });

beforeAll(async () => {
  whelk = await startFaulty({ config: { permissions: { other: 'deny', execute: 'ask', fetch: 'deny' } } });
  workspace = (await stateOf(whelk, 'main')).cwd;
  symlinkSync(whelk.dir, join(workspace, 'way-out'));
  symlinkSync(join(whelk.dir, 'not-yet'), join(workspace, 'dangling'));
});
afterAll(() => whelk.close());

test.each([
  [at('edit', 'src/new.ts'), 'allow_once'],
  [at('read', '.git/config'), 'allow_once'],
  [{ title: 'mcp__whelk__notes_list' }, 'allow_once'],
  [at('edit', '../sibling/file'), 'reject_once'],
  [at('read', '/etc/hostname'), 'reject_once'],
  [at('read', 'way-out/agent.config.yaml'), 'reject_once'],
  [at('edit', 'way-out/../file'), 'reject_once'],
  [at('edit', 'dangling'), 'reject_once'],
  [at('edit', '.git/hooks/pre-commit'), 'reject_once'],
  [at('edit', '.claude/settings.json'), 'reject_once'],
  [{ kind: 'edit', title: 'an edit of nothing in particular' }, 'reject_once'],
  [{ kind: 'fetch', title: 'mcp__whelk__notes_list' }, 'reject_once'],
  [{ title: 'mcp__whelk__threads_list' }, 'reject_once'],
])('%j is answered %s', async (toolCall, verdict) => {
  expect((await send('permission', toolCall)).answer).toBe(verdict);
});

async function park(behaviour, argument) {
  const { id } = await send(behaviour, argument, { wait: false });
  await whelk.follow(id, ({ status }) => status === 'waiting');
  return [id, (await whelk.call('approvals_list')).approvals[0]];
}

test('a request shows the command rather than its title, waits for a person, and is recorded', async () => {
  const [id, request] = await park('permission', {
    kind: 'execute',
    title: 'Tidy up',
    rawInput: { command: 'rm -r build' },
  });
  expect(request.title).toBe('rm -r build');
  await whelk.cli(['approvals', 'allow', request.id]);
  expect((await whelk.follow(id)).answer).toBe('allow_once');
  expect((await whelk.call('approvals_list', { all: true })).approvals[0]).toMatchObject({
    status: 'allowed',
    decidedBy: 'operator',
  });
  await expect(whelk.call('approvals_answer', { id: request.id, answer: 'deny' })).rejects.toThrow('allowed');
});

test('cancel withdraws a pending request', async () => {
  const [id] = await park('permission', { kind: 'execute', title: 'make' });
  expect((await whelk.call('turns_cancel', { id })).status).toBe('canceled');
  expect((await whelk.call('approvals_list')).approvals).toEqual([]);
});

test('the file methods work inside the workspace only', async () => {
  const file = async (method, path, more = {}) =>
    JSON.parse((await send('request', [`fs/${method}_text_file`, { path, ...more }])).answer);
  await file('write', join(workspace, 'deep/notes.txt'), { content: 'a\nb\nc' });
  expect(await file('read', join(workspace, 'deep/notes.txt'), { line: 2, limit: 1 })).toEqual({ content: 'b' });
  expect((await file('read', join(workspace, 'way-out/agent.config.yaml'))).error).toContain('outside the workspace');
  expect((await file('write', join(workspace, 'dangling'), { content: 'x' })).error).toContain('outside the workspace');
  expect((await file('write', join(workspace, '.git/config'), { content: 'x' })).error).toContain('denied');
  expect(existsSync(join(whelk.dir, 'not-yet'))).toBe(false);
});

test.each(['deny', 'allow'])('a terminal runs only if a person says so: %s', async (answer) => {
  const [id, request] = await park('terminal', 'echo ran | tee marker');
  await whelk.call('approvals_answer', { id: request.id, answer });
  expect((await whelk.follow(id)).answer).toContain(answer === 'allow' ? 'ran\n' : 'denied');
  expect(existsSync(join(workspace, 'marker')) && readFileSync(join(workspace, 'marker'), 'utf8')).toBe(
    answer === 'allow' && 'ran\n',
  );
});

test("a request is denied on expiry, and a person's time counts against no other limit", async () => {
  await whelk.reconfigure({ timeouts: { approval: '3s', silence: '2s', turn: '2s' } });
  expect((await send('permission', { kind: 'execute', title: 'make' })).answer).toBe('reject_once');
  expect((await whelk.call('approvals_list', { all: true })).approvals[0].status).toBe('expired');
});
