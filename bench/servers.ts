// Starts Whelk and its peers, and sends them turns.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { installWhelk, ROOT, TOKEN } from '../test/support/whelk.ts';
import { sample, timeOf } from './measure.ts';
import { INSTANT } from './peers/acp-client.js';

const keptAlive = new Agent({ keepAlive: true });

/** The shipped config and soul, with `max_processes` at 32 and an agent that answers at once. */
export async function installShipped(config = {}, options = {}) {
  const whelk = await installWhelk(options);
  rmSync(join(whelk.dir, 'soul'), { recursive: true });
  rmSync(join(whelk.dir, 'agent.config.yaml'));
  await whelk.cli(['init']);
  whelk.config = parse(readFileSync(join(whelk.dir, 'agent.config.yaml'), 'utf8'));
  whelk.writeConfig({ agent_runtime: 'acp:instant', acp: { max_processes: 32, agents: { instant: INSTANT } } });
  whelk.writeConfig(typeof config === 'function' ? config(whelk.model) : config);
  return whelk;
}

export const startShipped = async (config?, options?) => (await installShipped(config, options)).start();

/** One of the programs in peers/. */
export async function startPeer(name, ...args) {
  const dir = mkdtempSync(join(tmpdir(), 'whelk-bench-'));
  if (name === 'sdk-glue')
    execFileSync(process.execPath, [
      join(ROOT, 'node_modules/.bin/a2a-db'),
      'upgrade',
      '--url',
      `sqlite:${dir}/tasks.db`,
    ]);
  const startedAt = performance.now();
  const child = spawn(process.execPath, [join(import.meta.dirname, `peers/${name}.js`), ...args], {
    cwd: dir,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [line] = await once(child.stdout, 'data');
  return {
    url: /http:\S+/.exec(line)[0],
    process: child,
    startedAt,
    async [Symbol.asyncDispose]() {
      child.kill();
      await once(child, 'exit');
      rmSync(dir, { recursive: true });
    },
  };
}

/** The body of the response. A body is sent by POST. */
export function http(url, body?, headers = { 'a2a-version': '1.0' }) {
  const options = {
    method: body ? 'POST' : 'GET',
    agent: keptAlive,
    headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json', ...headers },
  };
  return new Promise((resolve, reject) => {
    request(url, options, (response) => {
      const chunks = [];
      response.on('data', (chunk) => chunks.push(chunk));
      response.on('end', () => (response.statusCode === 200 ? resolve : reject)(Buffer.concat(chunks).toString()));
    })
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

export const rpc = (method, params) => ({ jsonrpc: '2.0', id: 1, method, params });

export const messageOf = (contextId, text, metadata?) => ({
  messageId: randomUUID(),
  contextId,
  role: 'ROLE_USER',
  parts: [{ text }],
  metadata,
});

/** One A2A 1.0 turn, which must complete. */
export async function turn(
  { url },
  contextId,
  text = 'What is the state of the build?',
  { method = 'SendMessage', metadata } = {},
) {
  const reply = await http(`${url}/a2a`, rpc(method, { message: messageOf(contextId, text, metadata) }));
  if (!reply.includes('TASK_STATE_COMPLETED')) throw new Error(`A turn did not complete: ${reply.slice(0, 600)}`);
  return reply;
}

/** 32 threads at once, each asking `each` times in a row. */
export async function turnsPerSecond(ask, each) {
  const threads = Array.from({ length: 32 }, (_, index) => `thread-${index}`);
  const ms = await timeOf(() => Promise.all(threads.map((name) => sample(each, () => ask(name)))));
  return (1000 * each * threads.length) / ms;
}

/** Resident megabytes of some processes, and with `descendants`, of all that they started. */
export function residentMb(pids, { descendants = false } = {}) {
  const table = execFileSync('ps', ['-axo', 'pid=,ppid=,rss='], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/).map(Number));
  const members = new Set(pids);
  for (const member of descendants ? members : [])
    for (const [pid, parent] of table) if (parent === member) members.add(pid);
  return table.reduce((sum, [pid, , kb]) => sum + (members.has(pid) ? kb / 1024 : 0), 0);
}
