import { randomUUID } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { faultyAgent, isRunning, order, startFaulty, startTalking, stateOf } from '../support/faulty.ts';
import type { TestWhelk } from '../support/whelk.ts';

const text = (words) => ({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: words } });
const noticesOf = async (whelk, { id }) =>
  (await whelk.follow(id)).events.filter(({ type }) => type === 'notice').map(({ code }) => code);

describe('an agent that misbehaves', () => {
  let whelk: TestWhelk;
  beforeAll(async () => {
    const env = { ANTHROPIC_API_KEY: 'metered-key', AWS_SECRET_ACCESS_KEY: 'cloud-key' };
    whelk = await startFaulty({
      env,
      agent: { mode: 'strict', model: 'big', env: { GIVEN: 'yes' } },
      config: { timeouts: { cancel: '300ms' } },
    });
  });
  afterAll(() => whelk.close());

  const withAgent = async (name, entry, work) => {
    await whelk.reconfigure({ acp: { agents: { [name]: entry } } });
    return work({ runtime: `acp:${name}`, thread: name });
  };

  test('gets an allowlisted environment and a home of its own', async () => {
    const { env } = await stateOf(whelk, 'env');
    expect(env.GIVEN).toBe('yes');
    expect(env.HOME).toContain('agents/operator/faulty');
    expect(Object.keys(env).filter((name) => /KEY|TOKEN/.test(name))).toEqual([]);
  });

  test('a missing program fails its own turn, and is named', async () => {
    const { error } = await withAgent('absent', { command: 'no-such-agent' }, (options) => whelk.send('hi', options));
    expect(error).toMatchObject({
      code: 'unusable',
      message: expect.stringContaining('"no-such-agent" was not found'),
    });
  });

  test('a program that is no agent fails with its output', async () => {
    const entry = { command: 'sh', args: ['-c', 'echo unknown flag >&2; exit 2'] };
    const { error } = await withAgent('wrong', entry, (options) => whelk.send('hi', options));
    expect(error.message).toMatch(/exited with code 2 before it was ready.*unknown flag/s);
  });

  test('a missing login says how to log in', async () => {
    const { error } = await withAgent('stranger', faultyAgent('--no-login'), (options) => whelk.send('hi', options));
    expect(error).toMatchObject({ code: 'login', message: expect.stringContaining('acp.agents.stranger') });
  });

  test('a crash keeps the partial text and the last of stderr, and the session resumes in its mode', async () => {
    const before = await stateOf(whelk, 'crash');
    const turn = await whelk.send('crash', { thread: 'crash' });
    expect(turn).toMatchObject({ status: 'failed', answer: 'partial words', error: { code: 'crash' } });
    expect(turn.error.message).toMatch(/code 3.*faulty-agent.js.*the last complaint/s);
    expect(await stateOf(whelk, 'crash')).toMatchObject({
      id: before.id,
      mode: 'strict',
      model: 'big',
      cwd: before.cwd,
    });
  });

  test('a mode that the agent leaves is set again, and one that it lacks refuses the turn', async () => {
    await whelk.send(order('updates', [{ sessionUpdate: 'current_mode_update', currentModeId: 'lax' }, text('ok')]), {
      thread: 'mode',
    });
    expect((await stateOf(whelk, 'mode')).mode).toBe('strict');
    const { error } = await withAgent('modeless', { ...faultyAgent(), mode: 'safe' }, (options) =>
      whelk.send('hi', options),
    );
    expect(error.message).toMatch(/did not take the mode "safe".*lax, strict/);
  });

  test('an agent that is alive but useless is replaced', async () => {
    const before = await stateOf(whelk, 'useless');
    expect((await whelk.send('useless', { thread: 'useless' })).status).toBe('failed');
    expect((await stateOf(whelk, 'useless')).id).toBe(before.id);
  });

  test.each(['hang', 'deaf', 'finish-on-cancel'])(
    'cancel of "%s" is a cancel, and the thread goes on',
    async (behaviour) => {
      const before = await stateOf(whelk, behaviour);
      const { id } = await startTalking(whelk, behaviour, { thread: behaviour });
      expect(await whelk.call('turns_cancel', { id })).toMatchObject({ status: 'canceled', answer: 'partial words' });
      expect((await stateOf(whelk, behaviour)).id).toBe(before.id);
    },
  );

  test.each([
    ['empty', 'empty'],
    [order('stop', 'max_tokens'), 'max_tokens'],
    [order('stop', 'max_turn_requests'), 'step_limit'],
    [order('stop', 'refusal'), 'refusal'],
    [order('stop', 'cancelled'), 'failed'],
    [order('stop', 'whatever'), 'provider'],
    [order('error', [-32603, 'You have hit your usage limit']), 'quota'],
    ['huge', 'too_large'],
  ])('%s fails as %s', async (message, code) => {
    expect(await whelk.send(message, { thread: 'endings' })).toMatchObject({ status: 'failed', error: { code } });
  });

  test("a provider's error that ends as a normal answer is a failure, by the preset's signs", async () => {
    const flag = { sessionUpdate: 'session_info_update', _meta: { codex: { threadStatus: { type: 'systemError' } } } };
    const asCodex = await withAgent('c1', { ...faultyAgent(), preset: 'codex', mode: 'strict' }, (options) =>
      whelk.send(order('updates', [flag, text('High demand')]), options),
    );
    expect(asCodex.error).toMatchObject({ code: 'provider', message: expect.stringContaining('High demand') });
    await withAgent('c2', { ...faultyAgent(), preset: 'copilot' }, async (options) => {
      expect((await whelk.send(order('say', 'Error: 500 upstream'), options)).error.code).toBe('provider');
      expect((await whelk.send(order('say', 'Error: is how the log line starts'), options)).error).toBeNull();
    });
  });

  test('log lines on stdout, and text outside a turn, are in no answer', async () => {
    expect((await whelk.send('noise', { thread: 'output' })).answer).toBe('clean');
    const late = await whelk.send('late', { thread: 'output' });
    expect((await whelk.send('hi', { thread: 'stray' })).answer).toBe('fine');
    expect((await whelk.call('turns_get', { id: late.id })).answer).toBe('on time');
    expect((await whelk.send('hi', { thread: 'output' })).answer).toBe('fine');
  });

  test('plans arrive, and separate messages stay apart', async () => {
    const plan = { sessionUpdate: 'plan', entries: [{ content: 'Dig', status: 'pending', priority: 'high' }] };
    const updates = [plan, { ...text('One.'), messageId: 'a' }, { ...text('Two.'), messageId: 'b' }];
    const turn = await whelk.follow((await whelk.send(order('updates', updates), { thread: 'output' })).id);
    expect(turn.answer).toBe('One.\n\nTwo.');
    expect(turn.events).toContainEqual({ type: 'plan', entries: [{ text: 'Dig', status: 'pending' }] });
  });

  test('after the agent compacts its history, it is given the prefix again', async () => {
    const compaction = { sessionUpdate: 'compaction_update', compactionId: 'c', status: 'completed' };
    await whelk.send(order('updates', [compaction, text('ok')]), { thread: 'compacted' });
    expect((await stateOf(whelk, 'compacted')).prompts.at(-1)).toContain('Periwinkle');
  });

  test('session/load resumes without showing the replay', async () => {
    await withAgent('loader', faultyAgent('--load-only'), async (options) => {
      const before = await stateOf(whelk, 'loader', options);
      await whelk.send('crash', options);
      expect((await stateOf(whelk, 'loader')).id).toBe(before.id);
    });
  });

  test.each([[[]], [['--dies-on-resume']]])(
    'a session that cannot be resumed %j gets a recap and a notice',
    async (quirks) => {
      const name = `forgetful${quirks.length}`;
      await withAgent(name, faultyAgent(...quirks), async (options) => {
        await whelk.send('the buoy is red', options);
        await whelk.send('crash', options);
        const home = join(whelk.dataDir, 'agents/operator', name, 'workspace');
        for (const file of readdirSync(home)) rmSync(join(home, file));
        const turn = await whelk.send('state', options);
        expect(await noticesOf(whelk, turn)).toEqual(['session_lost']);
        expect(JSON.parse(turn.answer).prompts).toEqual([
          expect.stringMatching(/Periwinkle.*<recap>.*the buoy is red/s),
        ]);
      });
    },
  );

  test('each phase has its own limit, and the error names it', async () => {
    await whelk.send('hi', { thread: 'limits' });
    await whelk.reconfigure({ timeouts: { silence: '1s', tool: '1m' } });
    expect((await whelk.send(order('slow-tool', 1500), { thread: 'limits' })).answer).toBe('built');
    expect(await whelk.send('hang', { thread: 'limits' })).toMatchObject({
      answer: 'partial words',
      error: { message: expect.stringContaining('timeouts.silence') },
    });
    await whelk.reconfigure({ timeouts: { silence: '1m', tool: '300ms' } });
    expect((await whelk.send(order('slow-tool', 60_000), { thread: 'limits' })).error.message).toContain(
      'timeouts.tool',
    );
    await whelk.reconfigure({ timeouts: { turn: '300ms' } });
    expect((await whelk.send('chatter', { thread: 'limits' })).error.message).toContain('timeouts.turn');
    await whelk.reconfigure({ timeouts: { start: '300ms' } });
    const { error } = await withAgent('sleeper', faultyAgent('--never-ready'), (options) => whelk.send('hi', options));
    expect(error.message).toMatch(/initialize.*timeouts.start/);
  });
});

describe.each(['auto', 'off'])('processes, with sandbox: %s', (sandbox) => {
  test.each(['shutdown', 'SIGTERM', 'SIGKILL'])('the whole tree ends on %s', async (how) => {
    const tag = `tag-${randomUUID()}`;
    await using whelk = await startFaulty({ agent: faultyAgent('--outlives-stdin', tag), config: { sandbox } });
    await whelk.send(order('grandchild', `${tag}-child`));
    await expect.poll(() => isRunning(`${tag}-child`)).toBe(true);
    if (how === 'shutdown')
      await whelk.call('sessions_shutdown', { id: (await whelk.call('sessions_list')).sessions[0].id });
    else await whelk.stop(how);
    await expect.poll(() => isRunning(tag)).toBe(false);
  });
});
