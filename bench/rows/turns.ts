// Warm turns, 32 threads and streaming, beside the SDK glue and the floors.
import { figure, median, percentile, report, sample, timeOf } from '../measure.ts';
import { openAgent } from '../peers/acp-client.js';
import { startPeer, startShipped, turn } from '../servers.ts';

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

async function warmTurn(name, servers) {
  for (const server of servers) await sample(2000, () => turn(server, 'warm'));
  const [whelk, glue, floor] = await interleaved(servers, (server) => sample(400, () => turn(server, 'warm')));
  const against = `SDK glue ${figure(glue, 'ms')}, floor ${figure(floor, 'ms')}`;
  report(name, { whelk: figure(whelk, 'ms'), against, target: '0.5 x glue', met: whelk <= glue / 2 });
}

async function manyThreads(servers) {
  const threads = Array.from({ length: 32 }, (_, index) => `thread-${index}`);
  const rate = async (server, each = 100) =>
    (1000 * each * threads.length) /
    (await timeOf(() => Promise.all(threads.map((name) => sample(each, () => turn(server, name))))));
  for (const server of servers) await rate(server, 200);
  const [whelk, glue] = await interleaved(servers, rate);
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
  await using whelk = await startShipped();
  await using glue = await startPeer('sdk-glue');
  await using floor = await startPeer('floor');
  await warmTurn('Warm turn, p50', [whelk, glue, floor]);
  const added = Number(/(\d+) characters/.exec(await turn(whelk, 'warm', 'hello'))[1]) - 'hello'.length;
  report('Bytes added to a turn with nothing new', { whelk: figure(added), target: 'under 100', met: added < 100 });
  await manyThreads([whelk, glue]);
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
