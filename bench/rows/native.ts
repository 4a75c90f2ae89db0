// The native brain on a model that answers at once, beside a bare LangGraph loop.
import { createServer } from 'node:http';
import { figure, median, report, sample } from '../measure.ts';
import { startPeer, startShipped, turn } from '../servers.ts';

const chunk = (delta, finish_reason) =>
  `data: ${JSON.stringify({ id: 'c', choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
const usage = `data: ${JSON.stringify({ id: 'c', choices: [], usage: { prompt_tokens: 9, completion_tokens: 1, total_tokens: 10 } })}\n\n`;
const REPLY = `${chunk({ role: 'assistant', content: 'Green.' }, null)}${chunk({}, 'stop')}${usage}data: [DONE]\n\n`;

export default async function run() {
  const model = createServer((request, response) => {
    request.resume().on('end', () => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(REPLY));
  });
  await new Promise((resolve) => model.listen(0, '127.0.0.1', resolve));
  const url = `http://127.0.0.1:${model.address().port}`;
  await using whelk = await startShipped({
    agent_runtime: 'native',
    model: { name: 'instant', base_url: `${url}/v1` },
  });
  await using floor = await startPeer('langgraph', url);
  const results = [];
  for (const server of [whelk, floor]) {
    await sample(600, (index) => turn(server, `warm-${index % 60}`));
    results.push(await sample(500, () => turn(server, 'long')));
  }
  const [ours, bare] = results.map((all) => [all.slice(0, 50), all.slice(-50)].map(median));
  for (const [index, name] of ['turns 1 to 50', 'turns 451 to 500'].entries()) {
    const against = `floor ${figure(bare[index], 'ms')}`;
    report(`Native brain, ${name}`, {
      whelk: figure(ours[index], 'ms'),
      against,
      target: '1.5 x floor',
      met: ours[index] <= 1.5 * bare[index],
    });
  }
  report('Native brain, growth over 500 turns', {
    whelk: figure(ours[1] / ours[0], 'x'),
    against: `floor ${figure(bare[1] / bare[0], 'x')}`,
    target: 'flat (1.25 x)',
    met: ours[1] <= 1.25 * ours[0],
  });
  model.closeAllConnections();
  model.close();
}
