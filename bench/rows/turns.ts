// Warm turns, 32 threads and streaming, beside the SDK glue and the floors.
import { figure, median, percentile, report, sample, timeOf } from '../measure.ts';
import { openAgent } from '../peers/acp-client.js';
import { startPeer, startShipped, turn, turnsPerSecond } from '../servers.ts';

const ROUNDS = 5;
const STREAM = { method: 'SendStreamingMessage' };

/** Takes turns between the contenders, so that a change in the machine's speed falls on all alike. */
async function interleaved(contenders, measure) {
  const results = contenders.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, contender] of contenders.entries()) results[index].push(await measure(contender));
  }
  return results.map((each) => median(each.flat()));
}

async function warmTurn() {
  await using whelk = await startShipped();
  await using glue = await startPeer('sdk-glue');
  await using floor = await startPeer('floor');
  await using durable = await startPeer('floor', 'durable');
  const servers = [glue, floor, durable, whelk];
  for (const server of servers) await sample(2000, () => turn(server, 'warm'));
  const [glueMs, floorMs, durableMs, ms] = await interleaved(servers, (server) =>
    sample(400, () => turn(server, 'warm')),
  );
  const against = `SDK glue ${figure(glueMs, 'ms')}, floor ${figure(floorMs, 'ms')}, durable floor ${figure(durableMs, 'ms')}`;
  report('Warm turn, p50', { whelk: figure(ms, 'ms'), against, target: '0.5 x glue', met: ms <= glueMs / 2 });
  const added = Number(/(\d+) characters/.exec(await turn(whelk, 'warm', 'hello'))[1]) - 'hello'.length;
  report('Bytes added to a turn with nothing new', { whelk: figure(added), target: 'under 100', met: added < 100 });
}

/** One server after the other: in a pause, Whelk's write-back would start and slow its rival. */
async function manyThreads() {
  const rates = [];
  for (const start of [startShipped, () => startPeer('sdk-glue')]) {
    await using server = await start();
    const ask = (thread) => turn(server, thread);
    await turnsPerSecond(ask, 400);
    rates.push(...(await interleaved([ask], (each) => turnsPerSecond(each, 100))));
  }
  const [whelk, glue] = rates;
  report('32 threads', {
    whelk: figure(whelk, 'turns/s'),
    against: `SDK glue ${figure(glue)}`,
    target: '3 x glue',
    met: whelk >= 3 * glue,
  });
}

async function streaming(whelk, glue) {
  using agent = await openAgent();
  for (const chunks of [5000, 50_000]) {
    const text = `chunks ${chunks}`;
    const ways = [() => turn(whelk, 'warm', text, STREAM), () => agent.prompt(text, () => {})];
    const [ms, floor] = await interleaved(ways, timeOf);
    const peer =
      chunks === 5000 ? `SDK glue ${figure(await timeOf(() => turn(glue, 'warm', text, STREAM)), 'ms')}, ` : '';
    const against = `${peer}floor ${figure(floor, 'ms')}`;
    report(`Reply of ${figure(chunks)} chunks`, {
      whelk: figure(ms, 'ms'),
      against,
      target: '2 x floor',
      met: ms <= 2 * floor,
    });
  }
}

async function bystander(server, count) {
  const idle = percentile(await sample(1000, () => turn(server, 'thread-0')), 0.99);
  const busy = [];
  while (busy.length < count) {
    let isStreaming = true;
    const stream = turn(server, 'warm', 'chunks 1000', STREAM).then(() => {
      isStreaming = false;
    });
    while (isStreaming) busy.push(await timeOf(() => turn(server, 'thread-0')));
    await stream;
  }
  return [percentile(busy, 0.99), idle];
}

export default async function run() {
  await warmTurn();
  await manyThreads();
  await using whelk = await startShipped();
  await using glue = await startPeer('sdk-glue');
  await streaming(whelk, glue);
  const [[busy, idle], [glueBusy]] = [await bystander(whelk, 500), await bystander(glue, 10)];
  const against = `idle ${figure(idle, 'ms')}, SDK glue ${figure(glueBusy, 'ms')}`;
  report("Another thread's turn during 1,000 chunks, p99", {
    whelk: figure(busy, 'ms'),
    against,
    target: '10 x idle',
    met: busy < 10 * idle,
  });
}
