import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { a2aClient } from '../support/a2a.ts';
import { callTool, forever } from '../support/mock-model.ts';
import { BRAINS, startWhelk, type TestWhelk } from '../support/whelk.ts';

const caller = (name, budgets) => ({ token: `${name}-token`, budgets });
const outcomeOf = (sending) =>
  sending.then(
    ({ status }) => status.message?.parts[0].text ?? status.state,
    ({ message }) => message,
  );

describe.each(BRAINS)('budgets and accounts on %s', (brain) => {
  let whelk: TestWhelk;
  const as = (name) => a2aClient(whelk, { token: `${name}-token` });
  const budgetOf = async (id) => (await whelk.call('budgets_status')).budgets.find((budget) => budget.id === id);

  beforeAll(async () => {
    whelk = await startWhelk({
      config: {
        agent_runtime: brain,
        permissions: { execute: 'ask' },
        callers: {
          three: caller('three', { daily_turns: 3 }),
          wordy: caller('wordy', { daily_tokens: 1000 }),
          plain: caller('plain'),
        },
      },
    });
  });
  afterAll(() => whelk.close());

  test('a cap on turns holds under concurrent sends, deleted threads and kill -9', async () => {
    const three = await as('three');
    const outcomes = await Promise.all(Array.from({ length: 8 }, () => outcomeOf(three.send('rush'))));
    expect(outcomes.filter((each) => each.includes('caller "three" is used up: 3 of 3 turns'))).toHaveLength(5);
    for (const { id } of (await whelk.call('threads_list', { owner: 'three' })).threads)
      await whelk.call('threads_delete', { id });
    await whelk.restart();
    expect(await outcomeOf((await as('three')).send('rush'))).toContain('is used up');
    expect(whelk.model.requestsFor('rush')).toHaveLength(3);
  });

  test('tokens bind where no cost is reported, and usage says that the cost is unknown', async () => {
    whelk.model.on('at length', { text: 'blah', usage: { input: 600, output: 100 } });
    const wordy = await as('wordy');
    expect(await outcomeOf(wordy.send('at length'))).toBe('TASK_STATE_COMPLETED');
    expect(await outcomeOf(wordy.send('at length'))).toContain('1400 of 1000 tokens');
    expect(await outcomeOf(wordy.send('at length'))).toContain('is used up');
    const { rows } = await whelk.call('usage_report', { caller: 'wordy', by: ['brain', 'caller'] });
    expect(rows).toMatchObject([
      { brain, caller: 'wordy', turns: 2, inputTokens: 1200, outputTokens: 200, costUsd: null },
    ]);
  });

  test('a running turn that reports crossing its money is stopped, and its goal is paused', async () => {
    whelk.model.on('spend', ({ results }) =>
      results.length < 20
        ? { calls: [{ name: 'list_schedules' }], usage: { input: 1, output: 1, costUsd: 2 } }
        : { until: forever },
    );
    const input = { condition: 'spend', verifier: { file: 'never' }, budgets: { daily_usd: 5 }, wait: true };
    const goal = await whelk.call('goals_start', input);
    expect(goal).toMatchObject({ status: 'paused', reason: expect.stringContaining('of $5 (daily_usd)') });
    // An agent in another process may get one more request out before the cancel reaches it.
    expect((await budgetOf(goal.id)).spent.usd).toBeOneOf([6, 8]);
    await expect(whelk.call('goals_resume', { id: goal.id })).rejects.toMatchObject({ code: 'over_budget' });
  });

  test("a schedule's budget counts its subagents and the schedules that its brain makes", async () => {
    whelk.model.on('farm it out', callTool('task', { description: 'help', prompt: 'be the helper' }));
    whelk.model.on(
      'be the helper',
      callTool('schedule_task', { prompt: 'offspring', when: '0 0 1 1 *', job_id: 'child' }),
    );
    await whelk.call('schedules_create', {
      id: 'parent',
      when: '0 0 1 1 *',
      prompt: 'farm it out',
      budgets: { daily_turns: 3 },
    });
    const run = async (id) => whelk.call('schedules_run', { id, wait: true });
    expect(await run('parent')).toMatchObject({ status: 'completed' });
    expect(await run('child')).toMatchObject({ status: 'completed' });
    expect(await budgetOf('parent')).toMatchObject({ kind: 'schedule', spent: { turns: 3, tokens: 75 } });
    expect(await run('child')).toMatchObject({
      status: 'skipped',
      reason: expect.stringContaining('schedule "parent"'),
    });
  });

  test('other callers have finite limits by default', async () => {
    expect((await budgetOf('plain')).limits).toEqual({ usd: 10, tokens: 20_000_000, turns: 5000 });
  });

  test('the audit trail holds tool calls and approvals, and outlives their thread', async () => {
    const shell = { name: brain === 'native' ? 'run_command' : 'shell', input: { command: 'echo audited' } };
    const steps = [{ calls: [shell] }, { calls: [{ name: 'cancel_schedule', input: { job_id: 'none' } }] }, 'done'];
    whelk.model.on('be audited', ({ results }) => steps[results.length]);
    whelk.write('audited/README', '');
    const { id, threadId } = await whelk.send('be audited', { cwd: 'audited', wait: false });
    const { events } = await whelk.follow(id, ({ status }) => status === 'waiting');
    await whelk.call('approvals_answer', { id: events.at(-1).approval.id, answer: 'allow' });
    await whelk.follow(id);
    const { trajectories } = await whelk.call('trajectories_list', { thread_id: threadId });
    expect(trajectories).toMatchObject([{ answer: 'done', evidence: { llm_backend: brain, status: 'complete' } }]);
    await whelk.call('threads_delete', { id: threadId });
    const audit = async (kind) => (await whelk.call('audit_list', { thread_id: threadId, kind })).entries;
    expect(await audit('approval')).toMatchObject([{ status: 'allowed', actor: 'operator' }]);
    expect(await audit('call')).toMatchObject([
      { name: 'cancel_schedule', actor: brain, status: 'failed', turnId: id },
    ]);
    expect(await audit('tool')).toMatchObject([
      { status: 'failed' },
      { status: 'completed', input: '{"command":"echo audited"}' },
    ]);
  });
});
