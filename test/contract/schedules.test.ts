import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { a2aClient, answerOf } from '../support/a2a.ts';
import { callTool } from '../support/mock-model.ts';
import { BRAINS, startWhelk, type TestWhelk } from '../support/whelk.ts';

const NEW_YEAR = '0 0 1 1 *';

describe.each(BRAINS)('schedules on %s', (brain) => {
  let whelk: TestWhelk;
  beforeAll(async () => {
    whelk = await startWhelk({
      config: {
        agent_runtime: brain,
        scheduler: { max_per_caller: 2 },
        callers: { guest: { token: 'guest-token', tools: ['schedule_task', 'list_schedules', 'cancel_schedule'] } },
      },
    });
  });
  afterAll(() => whelk.close());

  test("a caller's brain schedules a prompt, which fires in its thread with the caller's rights", async () => {
    const input = { prompt: 'water the kelp', when: '* * * * * *', job_id: 'kelp', this_thread: true };
    whelk.model.on('remind me', callTool('schedule_task', input));
    const guest = await a2aClient(whelk, { token: 'guest-token' });
    expect(JSON.parse(answerOf(await guest.send('remind me')))).toMatchObject({ job_id: 'kelp', timezone: 'UTC' });
    const runs = async () => (await whelk.call('schedules_get', { id: 'kelp', owner: 'guest' })).runs;
    await expect
      .poll(async () => (await runs()).at(-1))
      .toMatchObject({ status: 'completed', output: 'You said: water the kelp' });
    await whelk.as('guest-token').call('cancel_schedule', { job_id: 'kelp' });
    const [{ all, tools }] = whelk.model.requestsFor('water the kelp');
    expect(all).toContain('remind me');
    expect(tools.filter((name) => /set_goal|memory_recall/.test(name))).toEqual([]);
  });

  test("a brain cannot make schedules without end, nor touch the operator's or another caller's", async () => {
    await whelk.call('schedules_create', { id: 'mine', when: NEW_YEAR, prompt: 'private' });
    const calls = [1, 2, 3, 4, 5].map((job) => ({
      name: 'schedule_task',
      input: { prompt: `job ${job}`, when: NEW_YEAR },
    }));
    whelk.model.on('many', ({ results }) => (results.length > 0 ? results.join('\n') : { calls }));
    expect((await whelk.send('many')).answer.match(/scheduler\.max_per_caller/g)).toHaveLength(3);
    whelk.model.on('cancel it', callTool('cancel_schedule', { job_id: 'mine' }));
    expect((await whelk.send('cancel it')).answer).toContain('made by the operator');
    whelk.model.on('take it', callTool('schedule_task', { job_id: 'mine', prompt: 'other', when: NEW_YEAR }));
    expect((await whelk.send('take it')).answer).toContain('made by the operator');
    const guest = whelk.as('guest-token');
    expect(await guest.call('list_schedules')).toMatchObject({ schedules: [], total: 0 });
    await expect(guest.call('cancel_schedule', { job_id: 'mine' })).rejects.toMatchObject({ code: 'not_found' });
  });

  test('a schedule runs a workflow, under its own budget', async () => {
    const workflow = { name: 'tide', inputs: { port: 'Dover' } };
    whelk.write(
      'soul/workflows/tide.yaml',
      'name: tide\ninputs: [{name: port}]\nsteps: [{id: one, prompt: "tide at {{ inputs.port }}"}]',
    );
    await whelk.call('schedules_create', { id: 'tides', when: NEW_YEAR, workflow, budgets: { daily_turns: 1 } });
    const run = () => whelk.call('schedules_run', { id: 'tides', wait: true });
    expect(await run()).toMatchObject({ status: 'completed', output: 'You said: tide at Dover' });
    expect(await run()).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('schedule "tides" is used up'),
    });
  });
});
