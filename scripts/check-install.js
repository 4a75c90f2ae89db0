// Installs Whelk into an empty folder as a user would, and runs the main job there, on whichever Node runs this.
// Usage: node scripts/check-install.js [git URL]. Without a URL it installs the tarball of `npm pack`.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const cwd = mkdtempSync(join(tmpdir(), 'whelk-install-'));
const run = (command, args, options) => execFileSync(command, args, { cwd, encoding: 'utf8', ...options }).trim();
const pack = () =>
  run('npm', ['pack', '--silent', '--pack-destination', cwd], { cwd: process.cwd() }).split('\n').at(-1);
const bin = join(cwd, 'node_modules/.bin/whelk');
const env = { PATH: process.env.PATH, HOME: cwd };
const whelk = (...args) => run(bin, args, { env });

writeFileSync(join(cwd, 'package.json'), '{}');
run('npm', ['install', '--no-audit', '--no-fund', '--loglevel=error', process.argv[2] ?? `./${pack()}`]);
whelk('init');
const server = spawn(bin, ['serve', '--port', '0', '--brain', 'acp:echo'], {
  cwd,
  env,
  stdio: ['ignore', 'pipe', 'inherit'],
});
try {
  const { value: line } = await createInterface({ input: server.stdout })[Symbol.asyncIterator]().next();
  const [url] = /http:\S+/.exec(line);
  const headers = {
    authorization: `Bearer ${whelk('token')}`,
    'content-type': 'application/json',
    'a2a-version': '1.0',
  };
  const message = {
    messageId: '1',
    role: 'ROLE_USER',
    parts: [{ text: 'call memory_ingest {"content":"The ferry leaves at noon"}' }],
  };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message } });
  assert.match(await (await fetch(`${url}/a2a`, { method: 'POST', headers, body })).text(), /memory_ingest completed/);
  // No word is shared, so this takes the embedder and the vector index.
  let found = '';
  for (let tries = 0; tries < 60 && !found.includes('ferry'); tries++)
    found = whelk('call', 'memory_recall', '{"query":"boat departure time"}');
  assert.match(found, /ferry/);
  const [script] = /\/assets\/[^"]+\.js/.exec(await (await fetch(url)).text());
  assert.equal((await fetch(url + script)).status, 200);
  assert.equal(whelk('send', 'hello'), '[echo: no model] hello');
  console.log(`Installed and ran on Node ${process.version}.`);
} finally {
  server.kill();
  await once(server, 'close');
  rmSync(cwd, { recursive: true });
}
