import { cpSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { outsideClient } from '../support/mcp-client.ts';
import { holdReply, is, unique } from '../support/tools.ts';
import { installWhelk, ROOT, type TestWhelk } from '../support/whelk.ts';

let whelk: TestWhelk;
beforeAll(async () => {
  whelk = await installWhelk({ config: { agent_runtime: 'native' } });
  cpSync(join(ROOT, 'soul'), join(whelk.dir, 'soul'), { recursive: true });
  await whelk.start();
});
afterAll(() => whelk.close());

test('the list of all tools is under 12 KB', async () => {
  const tools = await (await outsideClient(whelk)).tools();
  const names = tools.map(({ name }) => name);
  expect(names).toEqual(
    expect.arrayContaining(['memory_recall', 'run_workflow', 'set_goal', 'schedule_task', 'delegate_to', 'ask_agent']),
  );
  expect(Buffer.byteLength(JSON.stringify(tools))).toBeLessThan(12_000);
});

test('the shipped soul loads, and its recipes run', async () => {
  for (const list of ['skills_list', 'subagents_list', 'workflows_list'])
    expect((await whelk.call(list)).problems).toEqual([]);
  const { stdout, stderr, exitCode } = await whelk.cli(['workflows', 'run', 'research', 'question=Is 1+1=2?']);
  expect([exitCode, stdout]).toEqual([
    0,
    expect.stringMatching(/for a busy colleague, answering "Is 1\+1=2\?"[\s\S]*Argue against/),
  ]);
  expect(stderr).toContain('brief: completed');
  expect((await whelk.call('run_workflow', { name: 'review', inputs: { target: 'a.ts' } })).status).toBe('completed');
});

test.each([
  [
    'a cycle',
    '- { id: a, prompt: x, depends_on: [b] }\n- { id: b, prompt: "{{steps.a.output}}" }',
    ':2: steps.0: the steps form a cycle: a -> b -> a',
  ],
  [
    'an unknown step',
    '- { id: a, prompt: x }\n- { id: b, prompt: x, depends_on: c }',
    ':3: steps.1.depends_on: step "b" depends on the unknown step "c"',
  ],
  ['an unknown output', '- { id: a, prompt: "{{ steps.z.output }}" }', 'step "a" uses the unknown step "z"'],
  ['an unknown input', '- { id: a, prompt: "{{ inputs.topic }}" }', 'step "a" uses the unknown input "topic"'],
  [
    'a misspelt reference',
    '- { id: a, prompt: x }\n- { id: b, prompt: "{{ steps.a.result }}" }',
    'step "b" has {{ steps.a.result }}',
  ],
  [
    'a duplicate id',
    '- { id: a, prompt: x }\n- { id: a, prompt: y }',
    ':3: steps.1.id: the step id "a" is a duplicate',
  ],
  ['a misspelt key', '- { id: a, prompt: x, gates: human }', /step "a".*unknown key "gates". Did you mean "gate"/],
  ['a missing prompt', '- { id: a }', /step "a".*expected/],
  [
    'an unknown subagent',
    '- { id: a, prompt: x }\n- { id: b, prompt: x, subagent: nobody }',
    'step "b": There is no subagent "nobody"',
  ],
  ['an unknown runtime', '- { id: a, prompt: x }\n- { id: b, prompt: x, runtime: acp:nope }', /step "b".*acp:nope/],
])('a recipe with %s is refused before anything runs, naming file and step', async (_what, steps, problem) => {
  whelk.write('soul/workflows/wrong.yaml', `steps:\n${steps}\n`);
  const requests = whelk.model.requests.length;
  const { code, message } = await whelk.call('run_workflow', { name: 'wrong' }).catch((error) => error);
  expect([code, whelk.model.requests.length]).toEqual(['invalid', requests]);
  expect(message).toMatch(/^soul\/workflows\/wrong.yaml/);
  expect(message).toMatch(problem);
});

test('a missing or unknown input is refused', async () => {
  await expect(whelk.call('run_workflow', { name: 'research' })).rejects.toThrow('needs the input "question"');
  await expect(whelk.call('run_workflow', { name: 'research', inputs: { topic: 'x' } })).rejects.toThrow(
    'has no input "topic"',
  );
});

test('a recipe as Windows saves it, with braces that are only text, runs like any other', async () => {
  whelk.write(
    'soul/workflows/Windows.YML',
    '\uFEFFinputs:\r\n- name: data\r\nsteps:\r\n- id: 1\r\n  runtime: Native\r\n  prompt: |\r\n    {{ user.name }}\r\n    {{inputs.data}}\r\n',
  );
  expect((await whelk.call('run_workflow', { name: 'windows', inputs: { data: { a: [1] } } })).output).toContain(
    '{{ user.name }}\n{"a":[1]}',
  );
});

test('in any graph, a step runs once if all that it needs completed, and never otherwise', async () => {
  whelk.model.on(/^fail /, { text: 'no', stop: 'refusal' });
  const node = fc.record({ fails: fc.nat(3).map((n) => n === 0), needs: fc.array(fc.nat(9), { maxLength: 3 }) });
  const property = fc.asyncProperty(fc.array(node, { minLength: 2, maxLength: 7 }), async (nodes) => {
    const steps = nodes.map(({ fails, needs }, index) => ({
      id: `s${index}`,
      prompt: unique(fails ? 'fail ' : 'pass '),
      depends_on: index === 0 ? [] : needs.map((need) => `s${need % index}`),
    }));
    const expected = {};
    for (const [index, { id, depends_on }] of steps.entries())
      expected[id] = depends_on.some((each) => expected[each] !== 'completed')
        ? 'skipped'
        : nodes[index].fails
          ? 'failed'
          : 'completed';
    const run = await whelk.call('run_workflow', { steps: steps.toReversed() });
    expect(Object.fromEntries(run.steps.map(({ id, status }) => [id, status]))).toEqual(expected);
    for (const { id, prompt } of steps)
      expect(whelk.model.requestsFor(is(prompt))).toHaveLength(expected[id] === 'skipped' ? 0 : 1);
  });
  await fc.assert(property, { numRuns: 10, seed: 6 });
});

test('Ctrl-C cancels the run, and keeps what had finished', async () => {
  const prompt = unique('slow');
  const { asked } = holdReply(whelk.model, is(prompt));
  await whelk.call('save_workflow', {
    name: 'slow',
    steps: [
      { id: 'a', prompt: 'quick' },
      { id: 'b', prompt, depends_on: ['a'] },
    ],
  });
  const command = whelk.cli(['workflows', 'run', 'slow', '--json']);
  await Promise.all([asked, new Promise((resolve) => command.stderr.once('data', resolve))]);
  command.kill('SIGINT');
  const { exitCode, stdout } = await command;
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([
    130,
    { status: 'canceled', steps: [{ output: 'You said: quick' }, { status: 'canceled' }] },
  ]);
});
