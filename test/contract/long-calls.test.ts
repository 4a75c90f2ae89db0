import { afterAll, beforeAll, expect, test } from 'vitest';
import { callTool } from '../support/mock-model.ts';
import { holdReply, is, pendingApproval, turnsOf, unique } from '../support/tools.ts';
import { startWhelk, type TestWhelk } from '../support/whelk.ts';

let whelk: TestWhelk;
beforeAll(async () => {
  whelk = await startWhelk({
    files: { 'soul/subagents/diver.md': '---\ndescription: Dives\nruntime: native\n---\nDive.' },
    config: { acp: { agents: { scripted: { mcp_timeout: '250ms' } } } },
  });
});
afterAll(() => whelk.close());

/** Starts a turn whose brain makes a call, and returns once the brain has a ticket for it and has said so. */
async function withTicket(name, input) {
  const message = unique('slow call');
  whelk.model.on(is(message), callTool(name, input));
  const { id } = await whelk.send(message, { thread: 'patient', wait: false });
  const turn = await whelk.follow(id, ({ events }) =>
    events.some(({ type, text }) => type === 'text' && text.includes('Still running')),
  );
  return { ...turn, ticket: JSON.parse(whelk.model.requestsFor(is(message))[1].results[0]).id };
}

const dive = (prompt) => ({ description: 'Dive', prompt, subagent_type: 'diver' });

test('a slow call returns a ticket, and its turn stays open until the result is in', async () => {
  const prompt = unique('deep');
  const held = holdReply(whelk.model, is(prompt), 'An amphora');
  const { id, ticket } = await withTicket('task', dive(prompt));
  expect(await whelk.call('task_result', { id: ticket, wait: false })).toMatchObject({ status: 'running' });
  held.release();
  const turn = await whelk.follow(id);
  expect(turn).toMatchObject({
    status: 'completed',
    answer: expect.stringMatching(new RegExp(`Ticket ${ticket}[^]*An amphora`)),
  });
  expect(turn.answer).not.toContain('Still running');
});

test('a person may take longer than the agent waits', async () => {
  const question = unique('Which wreck?');
  const { id } = await withTicket('ask_human', { question });
  expect((await whelk.call('turns_get', { id })).status).toBe('waiting');
  await whelk.call('approvals_answer', { id: (await pendingApproval(whelk, question)).id, answer: 'The northern one' });
  expect((await whelk.follow(id)).answer).toContain('<result>\nThe northern one\n</result>');
});

test('a brain that waits with task_result is not told twice', async () => {
  const [message, prompt] = [unique('poll'), unique('deep')];
  const held = holdReply(whelk.model, is(prompt), 'A bell');
  whelk.model.on(is(message), ({ results }) => {
    if (results.length === 0) return { calls: [{ name: 'task', input: dive(prompt) }] };
    if (results.length === 2) held.release();
    const { id, result } = JSON.parse(results.at(-1));
    return result?.answer ?? { calls: [{ name: 'task_result', input: { id } }] };
  });
  const turn = await whelk.follow((await whelk.send(message, { thread: 'patient' })).id);
  expect(turn.answer).toBe('A bell');
  expect(turn.events.map(({ type }) => type)).not.toContain('round');
});

test('cancelling the turn ends the call behind its ticket', async () => {
  const prompt = unique('endless');
  const { asked } = holdReply(whelk.model, is(prompt));
  const [{ id, ticket, threadId }] = await Promise.all([withTicket('task', dive(prompt)), asked]);
  expect((await whelk.call('turns_cancel', { id })).status).toBe('canceled');
  expect(await whelk.call('task_result', { id: ticket })).toMatchObject({
    error: expect.stringContaining('cancelled'),
  });
  expect((await turnsOf(whelk, threadId)).at(-1).id).toBe(id);
});

test('the result arrives without task_result on the allowlist, or else timeouts.tool ends the wait', async () => {
  await whelk.reconfigure({ operator_mcp: { tools: ['task'] } });
  const [found, lost] = [unique('deep'), unique('endless')];
  const held = holdReply(whelk.model, is(found), 'A coin');
  const first = await withTicket('task', dive(found));
  held.release();
  expect((await whelk.follow(first.id)).answer).toContain('A coin');

  await whelk.reconfigure({ timeouts: { tool: '1s' } });
  holdReply(whelk.model, is(lost));
  const message = unique('hopeless');
  whelk.model.on(is(message), callTool('task', dive(lost)));
  expect((await whelk.send(message, { thread: 'patient' })).error.message).toContain('timeouts.tool');
});

test('a command with no server behind it waits for a background task', async () => {
  await whelk.reconfigure({ timeouts: { tool: '30m' } });
  await whelk.stop();
  const message = unique('alone');
  whelk.model.on(is(message), callTool('task', { ...dive('fetch a shell'), run_in_background: true }));
  expect((await whelk.cli(['send', message, '--brain', 'native'])).stdout).toContain('You said: fetch a shell');
});
