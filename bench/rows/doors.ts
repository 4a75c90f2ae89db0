// Every other interface, on a fresh store and after many turns: npm run bench -- doors [TURNS]. The default is 100000.
import { figure, median, report, sample } from '../measure.ts';
import { http, messageOf, rpc, startShipped, turn } from '../servers.ts';

const TEXT = 'What is the state of the build?';
const TURNS_PER_THREAD = 500;

function callsOf(whelk) {
  const { url } = whelk;
  const mcp = (name, input) =>
    http(`${url}/mcp`, rpc('tools/call', { name, arguments: input }), {
      accept: 'application/json, text/event-stream',
    });
  const legacy = () => ({
    ...messageOf('warm', TEXT),
    kind: 'message',
    role: 'user',
    parts: [{ kind: 'text', text: TEXT }],
  });
  const messages = [];
  return {
    'Turn over A2A 1.0': () => turn(whelk, 'warm'),
    'Turn over A2A 1.0, streamed': () => turn(whelk, 'warm', TEXT, { method: 'SendStreamingMessage' }),
    'Turn over A2A REST': () => http(`${url}/a2a/rest/message:send`, { message: messageOf('warm', TEXT) }),
    'Turn over A2A 0.3': () => http(`${url}/a2a`, rpc('message/send', { message: legacy() }), {}),
    async 'Turn over OpenAI chat, with its history'() {
      messages.push({ role: 'user', content: messages.length > 0 ? TEXT : crypto.randomUUID() });
      messages.push(
        JSON.parse(await http(`${url}/v1/chat/completions`, { model: 'acp:instant', messages })).choices[0].message,
      );
    },
    'Turn over MCP': () => mcp('ask_agent', { message: TEXT, thread: 'warm' }),
    'Turn over the API': () => http(`${url}/api/turns_send`, { text: TEXT, thread: 'warm' }),
    'Tool call over MCP': () => mcp('notes_list', {}),
    'Task list, 50 a page': () => http(`${url}/a2a`, rpc('ListTasks', { pageSize: 50 })),
    'Task list of one context': () => http(`${url}/a2a`, rpc('ListTasks', { pageSize: 50, contextId: 'warm' })),
    'Thread list': () => http(`${url}/api/threads_list`, {}),
    'Thread search that finds nothing': () => http(`${url}/api/threads_list`, { query: 'albatross' }),
    'Usage report': () => http(`${url}/api/usage_report`, {}),
  };
}

async function measure(whelk) {
  const results = {};
  for (const [name, call] of Object.entries(callsOf(whelk))) {
    if (/"error":\{|"isError":true/.test(await call())) throw new Error(`${name} failed: ${await call()}`);
    results[name] = median(await sample(60, call, 60));
  }
  results['whelk send'] = median(
    await sample(7, () => whelk.cli(['send', TEXT, '--thread', 'warm'], { reject: true }), 1),
  );
  return results;
}

export default async function run(args) {
  const turns = Number(args.find((arg) => /^\d+$/.test(arg)) ?? 100_000);
  await using whelk = await startShipped({
    acp: { agents: { instant: { sessions_per_process: 16 } } },
    memory: { write_back: false },
  });
  await sample(500, () => turn(whelk, 'warm'));
  const fresh = await measure(whelk);
  const fill = (client) =>
    sample(turns / 16, (index) => turn(whelk, `${client}-${Math.floor(index / TURNS_PER_THREAD)}`));
  await Promise.all(Array.from({ length: 16 }, (_, client) => fill(client)));
  const full = await measure(whelk);
  for (const [name, ms] of Object.entries(fresh)) {
    report(name, { whelk: figure(ms, 'ms'), against: `after ${figure(turns)} turns ${figure(full[name], 'ms')}` });
  }
}
