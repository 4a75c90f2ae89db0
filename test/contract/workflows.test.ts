import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { callTool } from '../support/mock-model.ts';
import { brainCalls, holdReply, is, pendingApproval, unique } from '../support/tools.ts';
import { BRAINS, startWhelk, type TestWhelk } from '../support/whelk.ts';

const files = {
  'soul/subagents/scout.md': '---\ndescription: Looks around\n---\nYou are the scout.',
  'soul/workflows/survey.yaml': `
name: survey
description: Surveys a place
inputs: [{ name: place, required: true }, { name: depth, default: 3 }]
steps:
  - { id: look, subagent: scout, prompt: "look at {{ inputs.place }} to {{inputs.depth}} m" }
  - { id: sum, depends_on: [look], prompt: "sum up: {{ steps.look.output }}" }
output: "Report. {{ steps.sum.output }}"
`,
};

let whelk: TestWhelk;
beforeAll(async () => {
  const callers = { guest: { token: 'guest-token' } };
  whelk = await startWhelk({ files, config: { agent_runtime: 'native', timeouts: { lease: '5s' }, callers } });
});
afterAll(() => whelk.close());

const statusesOf = ({ steps }) => Object.fromEntries(steps.map(({ id, status }) => [id, status]));
const runNamed = async (name) => (await whelk.call('workflows_runs', { name })).runs[0];
const answerGate = async (step, answer) =>
  whelk.call('approvals_answer', { id: (await pendingApproval(whelk, step)).id, answer });

function brainStarts(input, options) {
  const message = unique('start');
  whelk.model.on(is(message), callTool('run_workflow', input));
  return whelk.send(message, { ...options, wait: false });
}

describe.each(BRAINS)('on %s', (runtime) => {
  const options = { runtime, thread: `flows-${runtime}` };

  test('a brain runs a recipe, and gets the evidence of each step', async () => {
    const { json, turn } = await brainCalls(
      whelk,
      'run_workflow',
      { name: 'Survey', inputs: { place: '{{ inputs.depth }} $&' } },
      options,
    );
    const step = { status: 'completed', evidence: { llm_backend: runtime, status: 'complete' } };
    expect(json).toMatchObject({
      status: 'completed',
      output: 'Report. You said: sum up: You said: look at {{ inputs.depth }} $& to 3 m',
      steps: [
        { id: 'look', ...step },
        { id: 'sum', ...step },
      ],
    });
    expect(whelk.model.requestsFor(is(turn.parts[0].text))[0].all).toContain(
      '- survey(place, depth?): Surveys a place',
    );
  });

  test('a brain saves a workflow and runs it, and the cost rolls up', async () => {
    const [name, prompt] = [unique('saved'), unique('priced')];
    whelk.model.on(is(prompt), { text: 'ok', usage: { input: 1, output: 1, costUsd: 0.5 } });
    await brainCalls(whelk, 'save_workflow', { name, steps: [{ id: 'a', prompt, runtime: 'acp:second' }] }, options);
    expect((await brainCalls(whelk, 'run_workflow', {}, options)).text).toContain(name);
    const { json, turn } = await brainCalls(whelk, 'run_workflow', { name }, options);
    expect([json.output, json.evidence.token_cost, turn.evidence.token_cost]).toEqual(['ok', 0.5, 0.5]);
  });

  test('a gate parks the turn that waits for the run', async () => {
    const id = unique('deploy');
    const turn = await brainStarts(
      { name: id, steps: [{ id, prompt: id, gate: 'human', runtime: 'native' }] },
      options,
    );
    await whelk.follow(turn.id, ({ status }) => status === 'waiting');
    expect((await runNamed(id)).status).toBe('waiting');
    expect(whelk.model.requestsFor(is(id))).toEqual([]);
    await answerGate(id, 'allow');
    expect(JSON.parse((await whelk.follow(turn.id)).answer).output).toBe(`You said: ${id}`);
  });

  test('cancelling the turn cancels its run', async () => {
    const [name, prompt] = [unique('doomed'), unique('slow')];
    const { asked } = holdReply(whelk.model, is(prompt));
    const steps = [
      { id: 'a', prompt, runtime: 'native' },
      { id: 'b', prompt: '{{ steps.a.output }}' },
      { id: name, prompt, gate: 'human' },
    ];
    const turn = await brainStarts({ name, steps }, options);
    await Promise.all([asked, pendingApproval(whelk, name)]);
    await whelk.call('turns_cancel', { id: turn.id });
    const run = await whelk.call('workflows_show', { id: (await runNamed(name)).id, wait: true });
    expect([run.status, ...run.steps.map(({ status }) => status)]).toEqual(Array(4).fill('canceled'));
    expect((await whelk.call('approvals_list')).approvals).toEqual([]);
  });

  test('a background run reports to its thread', async () => {
    const prompt = unique('later');
    const { json } = await brainCalls(
      whelk,
      'run_workflow',
      { steps: [{ id: 'a', prompt, runtime: 'native' }], run_in_background: true },
      options,
    );
    await expect.poll(() => whelk.model.requestsFor(`Ticket ${json.id}`)[0]?.message).toContain(`You said: ${prompt}`);
  });
});

test('a failed, denied or overdue step stops only its dependents', async () => {
  const [broken, slow, gated] = [unique('broken'), unique('slow'), unique('gated')];
  whelk.model.on(is(broken), { text: 'no', stop: 'refusal' });
  holdReply(whelk.model, is(slow));
  const steps = [
    { id: 'broken', prompt: broken },
    { id: 'after', prompt: 'x', depends_on: ['broken'] },
    { id: 'last', prompt: '{{ steps.after.output }}' },
    { id: 'slow', prompt: slow, timeout: 0.1 },
    { id: gated, prompt: 'x', gate: 'human' },
    { id: 'fine', prompt: 'fine' },
  ];
  const { id } = await whelk.call('workflows_start', { steps });
  await answerGate(gated, 'deny');
  const run = await whelk.call('workflows_show', { id, wait: true });
  expect(statusesOf(run)).toEqual({
    broken: 'failed',
    after: 'skipped',
    last: 'skipped',
    slow: 'failed',
    [gated]: 'denied',
    fine: 'completed',
  });
  expect(run).toMatchObject({ status: 'partial', output: 'You said: fine', evidence: { status: 'partial' } });
  expect(run.error).toContain("slow: The turn ran for more than 100ms (the step's timeout)");
  expect((await whelk.call('run_workflow', { steps: steps.slice(0, 2) })).status).toBe('failed');
});

test('no more steps run at once than max_concurrency, and one id starts one run', async () => {
  const prompt = unique('wide');
  const held = holdReply(whelk.model, is(prompt));
  await whelk.call('save_workflow', {
    name: 'wide',
    max_concurrency: 2,
    steps: ['a', 'b', 'c', 'd', 'e'].map((id) => ({ id, prompt })),
  });
  const { id } = await whelk.call('workflows_start', { name: 'wide', id: 'chosen' });
  await expect.poll(() => whelk.model.requestsFor(is(prompt)).length).toBe(2);
  expect(Object.values(statusesOf(await whelk.call('workflows_show', { id }))).slice(2)).toEqual(
    Array(3).fill('pending'),
  );
  held.release();
  expect((await whelk.call('workflows_start', { name: 'wide', id, wait: true })).status).toBe('completed');
  expect(whelk.model.requestsFor(is(prompt))).toHaveLength(5);
});

test('a saved workflow belongs to its owner, and a step cannot reach a runtime that its caller lacks', async () => {
  const guest = whelk.as('guest-token');
  await guest.call('save_workflow', { name: 'mine', steps: [{ id: 'a', prompt: "the guest's" }] });
  await expect(whelk.call('run_workflow', { name: 'mine' })).rejects.toMatchObject({ code: 'not_found' });
  await whelk.call('save_workflow', { name: 'mine', steps: [{ id: 'a', prompt: "the operator's" }] });
  expect((await guest.call('run_workflow', { name: 'mine' })).output).toBe("You said: the guest's");
  await expect(
    guest.call('save_workflow', { name: 'survey', steps: [{ id: 'a', prompt: 'x' }] }),
  ).rejects.toMatchObject({ code: 'conflict' });

  const prompt = unique('never');
  const steps = [
    { id: 'a', prompt },
    { id: 'b', prompt, runtime: 'acp:second' },
  ];
  await expect(guest.call('run_workflow', { steps })).rejects.toThrow('step "b": "guest" may not use acp:second');
  expect(whelk.model.requestsFor(is(prompt))).toEqual([]);
});

test.each(['SIGKILL', 'SIGTERM'])(
  'steps on three runtimes run at once, and the run survives %s midway',
  async (signal) => {
    const runtimes = ['native', 'acp:scripted', 'acp:second'];
    const [name, first, work, gated] = ['run', 'first', 'work', 'gated'].map(unique);
    const steps = [
      { id: 'first', prompt: first },
      ...runtimes.map((runtime, index) => ({
        id: `s${index}`,
        runtime,
        prompt: `${work} ${index}`,
        depends_on: ['first'],
      })),
      { id: gated, prompt: 'gated', gate: 'human' },
      { id: 'join', prompt: '{{steps.s0.output}} {{steps.s1.output}} {{steps.s2.output}}' },
    ];
    const held = runtimes.map((_, index) => holdReply(whelk.model, is(`${work} ${index}`)));
    whelk.model.on(
      (request) => request.message.includes('restarted') && request.all.includes(work),
      ({ model }) => `[${model}]`,
    );
    await brainStarts({ name, steps });
    const requests = await Promise.all(held.map(({ asked }) => asked));
    expect(requests.map(({ model }) => model)).toEqual(['native', 'scripted', 'second']);
    await pendingApproval(whelk, gated);

    await whelk.restart(signal);
    const { id } = await runNamed(name);
    await expect.poll(async () => statusesOf(await whelk.call('workflows_show', { id })).join).toBe('completed');
    await answerGate(gated, 'allow');
    const run = await whelk.call('workflows_show', { id, wait: true });
    expect(run).toMatchObject({ status: 'completed', output: 'You said: [native] [scripted] [second]' });
    expect(run.steps.slice(1, 4).map(({ evidence }) => evidence.llm_backend)).toEqual(runtimes);
    expect(whelk.model.requestsFor(is(first))).toHaveLength(1);
    await expect
      .poll(() => whelk.model.requestsFor(`Ticket ${id}`)[0]?.message)
      .toContain('[native] [scripted] [second]');
  },
);
