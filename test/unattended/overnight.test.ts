import { afterAll, beforeAll, expect, test } from 'vitest';
import { failingRepository, sumWith, TEST_COMMAND } from '../support/failing-repository.ts';
import { callTool } from '../support/mock-model.ts';
import { isTurnRequest, shellCall, startWithAgents } from '../support/real-agents.ts';
import type { TestWhelk } from '../support/whelk.ts';

let whelk: TestWhelk;
const onTurn = (text, responder) =>
  whelk.model.on((request) => isTurnRequest(request) && request.message.includes(text), responder);
const edit = (operator) => {
  const { name, input } = shellCall('claude', `echo '${sumWith(operator).trim()}' > sum.js`);
  return callTool(name, input);
};

const firstRun = async (id) =>
  (await whelk.call('schedules_get', { id })).runs.findLast(({ status }) => status !== 'missed');

/** Lets a goal's schedule fire once, and returns a function that waits for its end. */
async function tonight(id, condition, fields) {
  const goal = { condition, verifier: 'tests' };
  await whelk.call('schedules_create', { id, when: '* * * * * *', goal, cwd: failingRepository(whelk, id), ...fields });
  await expect.poll(async () => (await whelk.call('schedules_get', { id })).lastRun).not.toBeNull();
  await whelk.call('schedules_pause', { id });
  return async () => {
    await expect.poll(async () => (await firstRun(id)).status, { timeout: 110_000 }).not.toBe('running');
    const run = await firstRun(id);
    return { run, goal: await whelk.call('goals_get', { id: run.id }) };
  };
}

beforeAll(async () => {
  whelk = await startWithAgents(['claude'], {
    config: { fallback: ['acp:scripted'], verifiers: { tests: { command: TEST_COMMAND } } },
  });
});
afterAll(() => whelk.close());

test('on a real agent, a scheduled goal fails verification once, passes on the next round, and says why', async () => {
  onTurn('Get it green.', edit('*'));
  onTurn('sum(2, 3) is 6', edit('+'));
  const { run, goal } = await (await tonight('green', 'Get it green.', { permissions: { execute: 'allow' } }))();
  expect(run).toMatchObject({ status: 'completed', output: expect.stringContaining('exited with 0.\nsum(2, 3) is 5') });
  expect(goal.iterations).toMatchObject([
    { met: false, runtime: 'acp:claude' },
    { met: true, runtime: 'acp:claude' },
  ]);
});

test('a morning brief keeps a correction across a change of brain', async () => {
  onTurn('morning brief', ({ all }) => `Weather for ${all.includes('Lisbon') ? 'Lisbon' : 'Berlin'}`);
  const brief = { id: 'brief', when: '0 8 1 1 *', thread: 'brief', prompt: 'Write my morning brief.', replace: true };
  const run = async (runtime) => {
    await whelk.call('schedules_create', { ...brief, runtime });
    return (await whelk.call('schedules_run', { id: 'brief', wait: true })).output;
  };
  expect(await run('acp:scripted')).toBe('Weather for Berlin');
  await whelk.send('I live in Lisbon now.', { thread: 'brief' });
  expect(await run('acp:claude')).toBe('Weather for Lisbon');
});

test('the tests get green overnight, with one approval and one failover on the way', async () => {
  const rightFix = callTool('write_file', { path: 'sum.js', content: sumWith('+') });
  onTurn('Mend the sum.', edit('*'));
  onTurn('sum(2, 3) is 6', (request) =>
    request.model === 'scripted' ? rightFix(request) : { status: 400, error: 'Your credit balance is too low' },
  );
  const morning = await tonight('rough', 'Mend the sum.', { permissions: { execute: 'ask' } });
  await expect.poll(async () => (await firstRun('rough')).reason).toContain('It waits for a person');
  const [{ id }] = (await whelk.call('approvals_list')).approvals;
  await whelk.call('approvals_answer', { id, answer: 'allow' });
  const { run, goal } = await morning();
  expect(run.status).toBe('completed');
  expect(goal.iterations.map(({ runtime }) => runtime)).toEqual(['acp:claude', 'acp:scripted']);
});
