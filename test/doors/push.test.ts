import { TaskPushNotificationConfig } from '@a2a-js/sdk';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { a2aClient, answerOf, BINDINGS, startReceiver } from '../support/a2a.ts';
import { callTool, forever } from '../support/mock-model.ts';
import { startWhelk } from '../support/whelk.ts';

const receiver = await startReceiver();
const whelk = await startWhelk({
  config: { agent_runtime: 'native', push: { allow_hosts: [new URL(receiver.url).host] } },
});
whelk.model.on('hang', { text: 'so far', until: forever });
whelk.model.on('choose', callTool('ask_human', { question: 'Which shore?' }));
beforeEach(() => {
  receiver.respond = (_request, response) => response.end();
});
afterAll(async () => {
  receiver.close();
  await whelk.close();
});

const to = (url, more) => ({ configuration: { taskPushNotificationConfig: { url }, ...more } });
const statesAt = (path) => receiver.bodies(path).map((body) => (body.task ?? body).status.state);

test.each(BINDINGS)(
  'a config is set, read, listed and deleted over %s, and its credentials are sent',
  async (binding) => {
    const { client, send } = await a2aClient(whelk, { binding });
    const { id: taskId } = await send('choose');
    const configAt = (id) => ({
      id,
      taskId,
      url: `${receiver.url}/${binding}/${id}`,
      token: 'mine',
      authentication: { scheme: 'Bearer', credentials: 'let-me-in' },
    });
    for (const id of ['dropped', 'kept'])
      await client.createTaskPushNotificationConfig(TaskPushNotificationConfig.fromJSON(configAt(id)));
    expect(await client.getTaskPushNotificationConfig({ taskId, id: 'kept' })).toMatchObject(configAt('kept'));
    await client.deleteTaskPushNotificationConfig({ taskId, id: 'dropped' });
    expect((await client.listTaskPushNotificationConfig({ taskId })).configs).toMatchObject([configAt('kept')]);

    await send('north', { taskId });
    const completed = binding === '0.3' ? 'completed' : 'TASK_STATE_COMPLETED';
    await expect.poll(() => statesAt(`/${binding}/kept`)).toContain(completed);
    expect(statesAt(`/${binding}/dropped`)).not.toContain(completed);
    expect(receiver.requests.findLast(({ path }) => path.endsWith('kept')).headers).toMatchObject({
      authorization: 'Bearer let-me-in',
      'x-a2a-notification-token': 'mine',
    });
  },
);

test('a private address is refused however it is spelled, and a redirect to one is not followed', async () => {
  using unlisted = await startReceiver();
  const { port } = new URL(unlisted.url);
  const a2a = await a2aClient(whelk);
  for (const host of ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]'])
    await expect(a2a.send('never run', to(`http://${host}:${port}`))).rejects.toThrow('push.allow_hosts');
  expect(whelk.model.requestsFor('never run')).toEqual([]);

  receiver.respond = (_request, response) => response.writeHead(307, { location: unlisted.url }).end();
  await a2a.send('hello', to(`${receiver.url}/moved`));
  await expect.poll(() => whelk.output).toContain('redirects are not followed');
  expect(unlisted.requests).toEqual([]);
});

test('deliveries are retried in order and survive a crash, as does the news of a task that the crash ended', async () => {
  receiver.respond = (_request, response) => response.writeHead(503).end();
  const a2a = await a2aClient(whelk);
  const { id: taskId } = await a2a.send('choose', to(`${receiver.url}/down`));
  await a2a.send('north', { taskId });
  await a2a.send('hang', to(`${receiver.url}/cut`, { returnImmediately: true }));
  await expect.poll(() => statesAt('/down').length).toBeGreaterThan(1);
  const keys = receiver.requests
    .filter(({ path }) => path === '/down')
    .map(({ headers }) => headers['idempotency-key']);
  expect(new Set(keys).size).toBe(1);

  await whelk.stop('SIGKILL');
  receiver.requests.length = 0;
  receiver.respond = (_request, response) => response.end();
  await whelk.start();
  await expect.poll(() => statesAt('/down').at(-1)).toBe('TASK_STATE_COMPLETED');
  expect(statesAt('/down').filter((state) => state !== 'TASK_STATE_WORKING')).toEqual([
    'TASK_STATE_INPUT_REQUIRED',
    'TASK_STATE_COMPLETED',
  ]);
  expect(answerOf(receiver.bodies('/down').at(-1).task)).toBe('north');
  await expect.poll(() => statesAt('/cut').at(-1)).toBe('TASK_STATE_FAILED');
});

test('the address is checked again when each delivery connects', async () => {
  const a2a = await a2aClient(whelk);
  const { id: taskId } = await a2a.send('choose', to(`${receiver.url}/revoked`));
  await expect.poll(() => statesAt('/revoked')).toContain('TASK_STATE_INPUT_REQUIRED');
  await whelk.reconfigure({ push: { allow_hosts: [] } });
  await a2a.send('north', { taskId });
  await expect.poll(() => whelk.output).toContain('is a private address');
  expect(statesAt('/revoked')).not.toContain('TASK_STATE_COMPLETED');
});
