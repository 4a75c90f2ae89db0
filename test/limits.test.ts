import { afterAll, expect, test } from 'vitest';
import { startWhelk, TOKEN } from './support/whelk.ts';

const MIB = 2 ** 20;

const whelk = await startWhelk({
  env: { NODE_OPTIONS: '--max-old-space-size=384' },
  config: { agent_runtime: 'native', model: { context_window: 100_000_000 } },
});
whelk.model.on(() => true, 'Noted.');
afterAll(() => whelk.close());

async function post(path, body) {
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json', 'a2a-version': '1.0' };
  const reply = await (await fetch(whelk.url + path, { method: 'POST', headers, body })).json();
  if (reply.error) throw new Error(JSON.stringify(reply.error));
  return reply;
}

/** Parts come as JSON text, since `JSON.stringify` cannot nest as deep as a client can. */
async function send(parts, more = '') {
  const message = `{"messageId": "${crypto.randomUUID()}", "role": "ROLE_USER", ${more} "parts": [${parts}]}`;
  const { task } = await post('/a2a/rest/message:send', `{"message": ${message}}`);
  if (task.status.state !== 'TASK_STATE_COMPLETED') throw new Error(task.metadata.error.message);
}

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const words = (length) =>
  many(Math.ceil(length / 8), (index) => `w${index.toString(36)}`.padEnd(8))
    .join('')
    .slice(0, length - 1)
    .concat('.');
const fileOf = (path, head, size) => whelk.write(path, head.padEnd(size, 'x'));

async function printed(...args) {
  const { exitCode, all } = await whelk.cli(args, { all: true });
  if (exitCode !== 0) throw new Error(all);
}

const LIMITS = [
  ['bytes of a request', 20 * MIB - 200, /limits.request_bytes/, (size) => send(`{"text": "${'x'.repeat(size)}"}`)],
  ['parts of a message', 1000, /parts.*1000/, (count) => send(many(count, () => '{"text": "a"}'))],
  ['levels of data', 100, /deeper than 100/, (depth) => send(`{"data": ${'['.repeat(depth)}${']'.repeat(depth)}}`)],
  ['files by URL', 20, /20 files by URL/, (count) => send(many(count, () => '{"url": "data:text/plain,tide"}'))],
  ['characters of an id', 256, /256/, (length) => send('{"text": "a"}', `"contextId": "${'c'.repeat(length)}",`)],
  [
    'characters of a note',
    1_000_000,
    /1000000/,
    (length) => whelk.call('notes_write', { tab: 'long', mode: 'replace', content: words(length) }),
  ],
  ['characters of a fact', 100_000, /100000/, (length) => whelk.call('memory_ingest', { content: words(length) })],
  ['characters of the persona', 500_000, /500000/, (length) => whelk.call('persona_set', { text: words(length) })],
  [
    'steps of a workflow',
    200,
    /steps.*200/,
    (count) =>
      whelk.call('save_workflow', { name: 'wide', steps: many(count, (at) => ({ id: `s${at}`, prompt: 'a' })) }),
  ],
  [
    'bytes of a skill',
    512 * 1024,
    /512 KB/,
    (size) => {
      fileOf('soul/skills/big/SKILL.md', '---\nname: big\ndescription: Big\n---\n', size);
      return printed('skills', 'show', 'big');
    },
  ],
  [
    'bytes of a projects file',
    2 * MIB,
    /2 MB/,
    (size) => {
      fileOf('projects.yaml', 'projects: [{name: a, path: .}]\n#', size);
      return printed('list');
    },
  ],
  [
    'bytes of a document',
    14 * MIB,
    /14 MB/,
    (size) => {
      whelk.write('book.txt', words(size));
      return printed('memory', 'ingest', 'book.txt');
    },
  ],
];

test.each(LIMITS)('%s: %i are taken, and ten times as many refused by name', async (_what, most, cause, attempt) => {
  await attempt(most);
  await expect(attempt(most * 10)).rejects.toThrow(cause);
  expect((await whelk.send('Still there?')).answer).toBe('Noted.');
});
