import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { a2aClient } from '../support/a2a.ts';
import { startFaulty, startTalking, stateOf } from '../support/faulty.ts';
import { installWhelk } from '../support/whelk.ts';

const sessionsOf = async (whelk) => (await whelk.call('sessions_list')).sessions;
const statesOf = async (whelk) => (await sessionsOf(whelk)).map(({ state }) => state).sort();

test('a new thread takes a warm session, and another is readied', async () => {
  await using whelk = await startFaulty({ config: { acp: { warm: 1 } } });
  await expect.poll(() => statesOf(whelk)).toEqual(['warm']);
  const [warm] = await sessionsOf(whelk);
  expect((await stateOf(whelk, 'new')).cwd).toBe(warm.workspace);
  await expect.poll(() => statesOf(whelk)).toEqual(['idle', 'warm']);
  expect(await sessionsOf(whelk)).toContainEqual(expect.objectContaining({ id: warm.id, thread: 'new' }));
});

test("one caller's threads share a process, and two callers never do", async () => {
  const callers = { guest: { token: 'guest-token-0123456789' } };
  await using whelk = await startFaulty({
    agent: { sessions_per_process: 4, asks_permission: true },
    config: { callers },
  });
  const [a, b] = await Promise.all([stateOf(whelk, 'a'), stateOf(whelk, 'b')]);
  await (await a2aClient(whelk, { token: callers.guest.token })).send('hi', { contextId: 'a' });
  const pids = Object.groupBy(await sessionsOf(whelk), ({ pid }) => pid);
  expect(
    Object.values(pids)
      .map((sessions) => sessions.map(({ owner }) => owner).join())
      .sort(),
  ).toEqual(['guest', 'operator,operator']);
  expect(a.cwd).not.toBe(b.cwd);
  expect(a.mcpServers).not.toEqual(b.mcpServers);
});

test('when a shared process is killed for one thread, the others resume', async () => {
  await using whelk = await startFaulty({
    agent: { sessions_per_process: 4 },
    config: { timeouts: { cancel: '100ms' } },
  });
  const idle = await stateOf(whelk, 'idle');
  const bystander = await startTalking(whelk, 'hang', { thread: 'bystander' });
  const culprit = await startTalking(whelk, 'deaf', { thread: 'culprit' });
  await whelk.call('turns_cancel', { id: culprit.id });
  const retried = await whelk.follow(
    bystander.id,
    ({ events }) => events.filter(({ type }) => type === 'attempt').length === 2,
  );
  expect(retried.status).toBe('running');
  expect((await stateOf(whelk, 'idle')).id).toBe(idle.id);
});

test('at capacity a turn waits, a busy session is never evicted, and an evicted one resumes', async () => {
  await using whelk = await startFaulty({ config: { acp: { max_processes: 1 } } });
  const first = await stateOf(whelk, 'first');
  const busy = await startTalking(whelk, 'hang', { thread: 'second' });
  const [waiting, impatient] = [
    await whelk.send('state', { thread: 'first', wait: false }),
    await whelk.send('hi', { wait: false }),
  ];
  expect((await whelk.call('turns_cancel', { id: impatient.id })).status).toBe('canceled');
  expect(await sessionsOf(whelk)).toMatchObject([{ thread: 'second', state: 'busy' }]);
  await whelk.cli(['sessions', 'cancel', (await sessionsOf(whelk))[0].id]);
  expect((await whelk.follow(busy.id)).status).toBe('canceled');
  expect(JSON.parse((await whelk.follow(waiting.id)).answer).id).toBe(first.id);
});

test.each([1, 3])('many threads pass through a small pool of %i sessions a process', async (sessions_per_process) => {
  await using whelk = await startFaulty({
    agent: { sessions_per_process },
    config: { acp: { max_processes: 2, warm: 1 } },
  });
  const converse = async (thread) => {
    await whelk.send(`I am ${thread}`, { thread });
    const { prompts } = await stateOf(whelk, thread);
    expect(new Set((await sessionsOf(whelk)).flatMap(({ pid }) => pid ?? [])).size).toBeLessThanOrEqual(2);
    expect(prompts.join().match(/I am \w+/g)).toEqual([`I am ${thread}`]);
  };
  await Promise.all(Array.from({ length: 9 }, (_, index) => converse(`t${index}`)));
});

test('an idle process stops, a busy one stays, and changes are announced', async () => {
  await using whelk = await startFaulty({ config: { acp: { idle: '200ms' } } });
  const events = whelk.client.events();
  await events.next();
  await startTalking(whelk, 'hang', { thread: 'busy' });
  const before = await stateOf(whelk, 'idle');
  await expect.poll(() => statesOf(whelk)).toEqual(['busy']);
  expect((await stateOf(whelk, 'idle')).id).toBe(before.id);
  for await (const { type } of events) if (type === 'session.changed') break;
});

test('start-up ends leftovers that are provably its own, and no other process', async () => {
  await using whelk = await installWhelk();
  const sleeper = (env) => spawn('sleep', ['100'], { env: { ...process.env, ...env }, detached: true });
  const [ours, stranger] = [sleeper({ WHELK_PROCESS: 'earlier.1' }), sleeper({})];
  const ended = once(ours, 'exit');
  whelk.write('.whelk/processes/earlier.1', '');
  whelk.write('.whelk/processes/earlier.2', `${stranger.pid} another start time`);
  await whelk.start();
  expect(await ended).toEqual([null, 'SIGKILL']);
  stranger.kill('SIGTERM');
  expect(await once(stranger, 'exit')).toEqual([null, 'SIGTERM']);
});
