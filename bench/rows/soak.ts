// Memory and file descriptors over many turns: npm run bench -- soak [TURNS]. The full soak is 100000.
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { liveBytes, REPORTS_MEMORY } from '../../test/support/live-memory.ts';
import { metricOf } from '../../test/support/metrics.ts';
import { startWhelk, TOKEN } from '../../test/support/whelk.ts';
import { figure, median, report, timeOf } from '../measure.ts';

const CLIENTS = 16;
const TURNS_PER_THREAD = 50;
const SAMPLES = 25;
const MB = 1024 * 1024;

/** Every fourth turn streams, and every hundredth comes over a new connection. */
function send(url, agent, contextId, number) {
  const message = { messageId: `m${number}`, contextId, role: 'ROLE_USER', parts: [{ text: `Message ${number}` }] };
  const body = {
    jsonrpc: '2.0',
    id: 1,
    method: number % 4 === 0 ? 'SendStreamingMessage' : 'SendMessage',
    params: { message },
  };
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json', 'a2a-version': '1.0' };
  return new Promise((resolve, reject) => {
    request(`${url}/a2a`, { method: 'POST', headers, agent: number % 100 === 0 ? false : agent }, (response) =>
      resolve(text(response)),
    )
      .on('error', reject)
      .end(JSON.stringify(body));
  });
}

export default async function run(args) {
  const turns = Number(args.find((arg) => /^\d+$/.test(arg)) ?? 20_000);
  await using whelk = await startWhelk({ config: { agent_runtime: 'acp:echo' }, env: REPORTS_MEMORY });
  const agent = new Agent({ keepAlive: true });
  const samples = [];
  let sent = 0;
  const talk = async (client) => {
    for (let own = 0; sent < turns; own++) {
      const number = ++sent;
      const reply = await send(whelk.url, agent, `${client}-${Math.floor(own / TURNS_PER_THREAD)}`, number);
      if (!reply.includes('TASK_STATE_COMPLETED')) throw new Error(`Turn ${number} did not complete: ${reply}`);
      if (number % Math.ceil(turns / SAMPLES) !== 0) continue;
      const names = ['process_resident_memory_bytes', 'process_open_fds'];
      const [rss, fds] = await Promise.all(names.map((name) => metricOf(whelk, name)));
      samples.push({ rss: rss / MB, heap: (await liveBytes(whelk)) / MB, fds });
    }
  };
  const ms = await timeOf(() => Promise.all(Array.from({ length: CLIENTS }, (_, client) => talk(client))));
  agent.destroy();

  // The first fifth warms up.
  const fifth = Math.floor(samples.length / 5);
  const [early, late] = [samples.slice(fifth, 2 * fifth), samples.slice(-fifth)];
  report(`${turns.toLocaleString('en')} turns, ${CLIENTS} at a time`, {
    whelk: figure((1000 * turns) / ms, 'turns/s'),
  });
  for (const [name, key, unit] of [
    ['Resident memory', 'rss', 'MB'],
    ['Memory after a collection', 'heap', 'MB'],
    ['File descriptors', 'fds', ''],
  ]) {
    const [before, after] = [early, late].map((stretch) => median(stretch.map((each) => each[key])));
    const against = `${figure(before, unit)} in the second`;
    report(`${name}, in the last fifth`, {
      whelk: figure(after, unit),
      against,
      target: 'under 1.1 x',
      met: after < 1.1 * before,
    });
  }
}
