import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { a2aClient, answerOf, startReceiver } from '../support/a2a.ts';
import { callTool, forever } from '../support/mock-model.ts';
import { BRAINS, startWhelk } from '../support/whelk.ts';

const callers = { peer: { token: 'peer-test-token', delegates: ['*'] }, guest: { token: 'guest-token' } };
const far = await startWhelk({ config: { agent_runtime: 'native', callers } });
const near = await startWhelk({
  config: {
    agent_runtime: 'native',
    callers,
    delegates: {
      far: { a2a: far.url, token: 'peer-test-token', description: 'Knows the far shore' },
      locked: { a2a: `${far.url}/.well-known/agent-card.json`, token: 'not-a-token' },
      reader: { runtime: 'acp:second' },
      writer: { runtime: 'acp:second', read_only: false },
    },
  },
});
await far.reconfigure({ delegates: { near: { a2a: near.url, token: 'peer-test-token' } } });
afterAll(() => Promise.all([near.close(), far.close()]));

near.model.on(/^ask /, (request) => {
  const [, target, query] = /^ask (\S+) (.*)/.exec(request.message);
  return callTool('delegate_to', { target, query })(request);
});

describe.each(BRAINS)('delegate_to on %s', (runtime) => {
  const options = { runtime, thread: runtime };

  test('one Whelk hands a job to another', async () => {
    expect((await near.send('ask far how is the water', options)).answer).toBe('You said: how is the water');
    expect(near.model.requests.at(-1).all).toContain('far: Knows the far shore');
  });

  test("the other agent's question reaches a person here", async () => {
    far.model.on('choose', callTool('ask_human', { question: 'Which shore?' }));
    const { id } = await near.send('ask far choose', { ...options, wait: false });
    await near.follow(id, ({ status }) => status === 'waiting');
    const [question] = (await near.call('approvals_list')).approvals;
    expect(question.title).toBe('The delegate "far" asks: Which shore?');
    await near.call('approvals_answer', { id: question.id, answer: 'north' });
    expect((await near.follow(id)).answer).toBe('north');
  });

  test("cancelling the turn cancels the other agent's task", async () => {
    far.model.on('hang', { until: forever });
    const peer = await a2aClient(far, { token: 'peer-test-token' });
    const { id } = await near.send(`ask far hang for ${runtime}`, { ...options, wait: false });
    await expect.poll(() => far.model.requestsFor(`hang for ${runtime}`)).toHaveLength(1);
    await near.call('turns_cancel', { id });
    await expect.poll(async () => (await peer.list({})).tasks[0].status.state).toBe('TASK_STATE_CANCELED');
  });
});

test("another runtime works in the thread's workspace, and only reads unless the config says otherwise", async () => {
  near.model.on(/^scribble/, callTool('write_file', { path: 'note.txt', content: 'hi' }));
  const options = { runtime: 'acp:scripted', thread: 'acp:scripted' };
  const { answer, threadId } = await near.send('ask reader scribble', options);
  expect(answer).toBe('permission denied');
  expect(near.model.requestsFor(/^scribble/)[0]).toMatchObject({ model: 'second', tools: ['shell', 'write_file'] });
  expect((await near.send('ask writer scribble', options)).answer).toBe('wrote note.txt');
  const thread = await near.call('threads_get', { id: threadId });
  expect(existsSync(join(thread.workspace, 'note.txt'))).toBe(true);
});

test('an agent that speaks only A2A 0.3 is a delegate too', async () => {
  const { supportedInterfaces: _newer, ...card } = await (await fetch(`${far.url}/.well-known/agent-card.json`)).json();
  using old = await startReceiver();
  old.respond = async ({ body, headers: { authorization } }, response) => {
    const passOn = {
      method: 'POST',
      body: JSON.stringify(body),
      headers: { authorization, 'content-type': 'application/json' },
    };
    response.end(body ? await (await fetch(card.url, passOn)).text() : JSON.stringify({ ...card, url: old.url }));
  };
  await near.reconfigure({ delegates: { old: { a2a: old.url, token: 'peer-test-token' } } });
  expect(await near.call('delegate_to', { target: 'old', query: 'ahoy' })).toBe('You said: ahoy');
  expect(old.requests[1].body.method).toBe('message/send');
});

test('agents that call each other stop at the depth limit', async () => {
  near.model.on('volley', callTool('delegate_to', { target: 'far', query: 'volley' }));
  far.model.on('volley', callTool('delegate_to', { target: 'near', query: 'volley' }));
  expect((await near.send('volley')).answer).toContain('limits.depth');
  const turnsOn = ({ model }) => model.requestsFor('volley').filter(({ results }) => results.length === 0).length;
  expect([turnsOn(near), turnsOn(far)]).toEqual([2, 2]);
});

test('a caller reaches only the delegates and the runtimes that it was granted', async () => {
  const [guest, peer] = await Promise.all(
    ['guest-token', 'peer-test-token'].map((token) => a2aClient(near, { token })),
  );
  expect(answerOf(await guest.send('ask far anything'))).toContain('There is no delegate "far"');
  expect(near.model.requests.at(-1).all).not.toContain('far shore');
  expect(answerOf(await peer.send('ask writer anything'))).toContain('may not use acp:second');
});

test('a refusal or a failure on the other side is an error that gives the cause', async () => {
  far.model.on('break', { status: 400, error: 'The tide is out' });
  await expect(near.call('delegate_to', { target: 'far', query: 'break' })).rejects.toThrow(/failed.*tide is out/s);
  await expect(near.call('delegate_to', { target: 'locked', query: 'hi' })).rejects.toThrow('valid token');
});
