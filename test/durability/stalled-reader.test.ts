import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { answerAfter } from '../support/a2a.ts';
import { liveBytes, REPORTS_MEMORY } from '../support/live-memory.ts';
import { countOf } from '../support/mock-model.ts';
import { startWhelk, TOKEN } from '../support/whelk.ts';

const MB = 1024 * 1024;
const OUTPUT = 12 * MB;
const READERS_OF_EACH = 12;

/** Asks, and then reads nothing. */
async function stall({ url }, path, body) {
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json', 'a2a-version': '1.0' };
  const asking = request(url + path, { method: body ? 'POST' : 'GET', headers, agent: false });
  const [response] = await once(asking.end(JSON.stringify(body)), 'response');
  expect(response.statusCode).toBe(200);
  return response.on('error', () => {});
}

test('readers that stall hold up nobody and cost no copy of the output, and are then disconnected', async () => {
  await using whelk = await startWhelk({ env: REPORTS_MEMORY });
  const chunks = Array.from({ length: OUTPUT / (MB / 8) }, () => 'x'.repeat(MB / 8));
  let go = Promise.resolve();
  whelk.model.on('flood', () => go.then(() => ({ text: chunks, chunkDelayMs: 5 })));
  const memory = () => liveBytes(whelk);

  const ready = Promise.withResolvers();
  go = ready.promise;
  const { id } = await whelk.send('flood', { thread: 'flooded', wait: false });
  const subscribe = { jsonrpc: '2.0', id: 1, method: 'SubscribeToTask', params: { id } };
  const streams = [['/a2a', subscribe], [`/api/turns/${id}/events`], ['/api/events']];
  const stalled = await Promise.all(
    streams.flatMap((each) => Array.from({ length: READERS_OF_EACH }, () => stall(whelk, ...each))),
  );
  const before = await memory();
  ready.resolve();
  expect((await whelk.follow(id)).answer).toHaveLength(OUTPUT);
  // A copy for each would be 430 MB. They share one, and each holds the piece that it is stuck on.
  expect((await memory()) - before).toBeLessThan((stalled.length * OUTPUT) / 2);
  // One that wakes up in time has missed nothing.
  const messages = (await text(stalled[0])).split('\n').filter((line) => line.startsWith('data: '));
  expect(answerAfter(messages.map((line) => JSON.parse(line.slice(6)).result))).toHaveLength(OUTPUT);
  for (const response of stalled) response.destroy();

  await whelk.reconfigure({ timeouts: { reader: '300ms' } });
  const quiet = whelk.client.events();
  await quiet.next();
  const late = [await stall(whelk, `/api/turns/${id}/events`), await stall(whelk, '/api/turns_get', { id })];
  await expect.poll(() => countOf(whelk.output, 'stopped reading')).toBe(late.length);
  for (const response of late) await expect(text(response)).rejects.toThrow();
  // A stream that is only quiet stays open.
  await whelk.send('hello', { thread: 'flooded' });
  expect((await quiet.next()).done).toBe(false);
});
