// Operations, routes, methods and tables are all read from the running server, so a new one is walked unasked.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { afterAll, expect, test, vi } from 'vitest';
import { a2aClient, answerOf, startReceiver } from '../support/a2a.ts';
import { outsideClient } from '../support/mcp-client.ts';
import { callTool } from '../support/mock-model.ts';
import { ROOT, startWhelk, TOKEN } from '../support/whelk.ts';

/** In all that the others say and store. The second caller never sends it, so it must never get it. */
const SECRET = 'narwhal';
/** What everyone calls their threads, tabs and jobs. */
const NAME = 'common';
const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'];
const NAMING_FIELD = /^(id|.*_id|name|tab|thread|domain|target|query)$/;
/** Inputs that a schema alone does not tell. */
const EXTRA = {
  schedule_task: () => ({ when: '0 0 1 1 *' }),
  task: () => ({ run_in_background: true }),
  save_workflow: (text) => ({ steps: [{ id: 'only', prompt: text }] }),
};

/** These are written a moment late, and count the walk itself. */
const TALLIES = ['audit', 'spending', 'usage'];

const receiver = await startReceiver();
const grants = { tools: ['*'], approve: true, delegates: ['*'], requests_per_minute: 1_000_000 };
const whelk = await startWhelk({
  env: { NODE_OPTIONS: `--import=${join(ROOT, 'test/support/print-routes.js')}` },
  config: {
    agent_runtime: 'native',
    push: { allow_hosts: [new URL(receiver.url).host] },
    delegates: { [NAME]: { runtime: 'native' } },
    callers: { first: { token: 'first-token', ...grants }, second: { token: 'second-token', ...grants } },
  },
});
afterAll(() => Promise.all([whelk.close(), receiver.close()]));

// A message that is a list of tool calls has the brain make them, and repeat what it got.
whelk.model.on(/^\[\{"name"/, ({ message, results }) =>
  results.length > 0 ? results.join('\n') : { calls: JSON.parse(message) },
);
whelk.model.on(/^wait/, callTool('ask_human', { question: `Is it a ${SECRET}?` }));

const { paths } = await whelk.client.get('/api/openapi.json');
const schemas = new Map(
  Object.values(paths).map(({ post }) => [post.operationId, post.requestBody.content['application/json'].schema]),
);

function exampleOf(schema, field, name, text) {
  const { type, enum: choices, properties = {}, required = [], items, minimum = 1, anyOf } = schema;
  if (anyOf) return exampleOf(anyOf[0], field, name, text);
  if (choices) return choices[0];
  if (type === 'array') return [exampleOf(items, field, name, text)];
  if (type === 'string') return NAMING_FIELD.test(field) ? name : text;
  if (type !== 'object') return type === 'boolean' ? false : minimum;
  const fields = Object.keys(properties).filter((each) => required.includes(each) || NAMING_FIELD.test(each));
  return Object.fromEntries(fields.map((each) => [each, exampleOf(properties[each], each, name, text)]));
}

/** An operation's inputs, one for each name that it could be given. */
function inputsFor(operation, names, text) {
  const inputs = names.map((name) => ({
    ...exampleOf(schemas.get(operation), '', name, text),
    ...EXTRA[operation]?.(text),
  }));
  return [...new Set(inputs.map((input) => JSON.stringify(input)))].map((input) => JSON.parse(input));
}

/** A reply's status and text. Of a stream, which may never end, what comes first. */
async function request(token, method, path, body) {
  const headers = { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) };
  const response = await fetch(whelk.url + path, { method, headers, body: body && JSON.stringify(body) });
  if (response.headers.get('content-type') !== 'text/event-stream' || !response.body)
    return `${response.status} ${await response.text()}`;
  for await (const chunk of response.body) return `${response.status} ${Buffer.from(chunk)}`;
}

const rpc = (token, method, params) => request(token, 'POST', '/a2a', { jsonrpc: '2.0', id: 1, method, params });
const chat = (token, messages) => request(token, 'POST', '/v1/chat/completions', { messages });

/** The rows of every table that has an owner, apart from the second caller's. */
function othersRows() {
  const db = new Database(join(whelk.dataDir, 'whelk.db'), { readonly: true });
  const owned =
    "select m.name from sqlite_master m, pragma_table_info(m.name) c where m.type = 'table' and c.name = 'owner'";
  const rowsOf = (table) => db.prepare(`select * from "${table}" where owner in ('first', 'operator')`).all();
  const rows = db
    .prepare(owned)
    .pluck()
    .all()
    .filter((table) => !TALLIES.includes(table))
    .map((table) => [table, rowsOf(table)]);
  db.close();
  return Object.fromEntries(rows);
}

const tools = await (async () => {
  await using mcp = await outsideClient(whelk, 'second-token');
  return (await mcp.names()).filter((name) => name !== 'ask_agent' && name !== 'ask_human');
})();

/** Leaves something everywhere: through every tool, and as a finished task, a waiting one, a webhook and a chat. */
async function moveIn(token) {
  const a2a = await a2aClient(whelk, { token });
  // Twice, since some tools need what a later one makes.
  for (const name of [...tools, ...tools]) {
    const calls = inputsFor(name, [NAME], `${NAME} ${SECRET}`).map((input) => ({ name, input }));
    await a2a.send(JSON.stringify(calls), { contextId: `${NAME}-${name}` });
  }
  const file = { raw: Buffer.from(SECRET).toString('base64'), mediaType: 'text/plain' };
  await a2a.send([{ text: SECRET }, file], { contextId: NAME, messageId: NAME });
  const taskPushNotificationConfig = { id: NAME, url: receiver.url, token: SECRET };
  const { id } = await a2a.send('wait', { contextId: NAME, configuration: { taskPushNotificationConfig } });
  await chat(token, [{ role: 'user', content: 'riddle' }]);
  return { a2a, waiting: id };
}

const heard = [];
const feed = whelk.as('second-token').events();
await feed.next();
(async () => {
  for await (const event of feed) heard.push(event);
})().catch(() => {});

const first = await moveIn('first-token');
await moveIn(TOKEN);
await vi.waitUntil(
  () => {
    const { turns, outbox } = othersRows();
    return [...turns, ...outbox].every(({ status }) => !['queued', 'running', 'pending'].includes(status));
  },
  { timeout: 60_000 },
);
const before = othersRows();
/** An id of each owner from each table. */
const ids = Object.values(before).flatMap((rows) =>
  [...Map.groupBy(rows, ({ owner }) => owner).values()].map((own) => own.at(-1).id),
);
const names = [
  ...new Set([
    NAME,
    ...before.turns.filter(({ thread_key }) => thread_key === NAME).map(({ id }) => id),
    ...ids.filter(Boolean).map(String),
  ]),
];

const leaksIn = (replies) => replies.filter((reply) => reply.includes(SECRET));

async function walkRoutes(token, methods, given = names) {
  const replies = [];
  for (const [, method, url] of whelk.output.matchAll(/^route (\w+) (\S+)$/gm)) {
    if (!methods.includes(method)) continue;
    const fill = (name) =>
      url
        .replace(
          /(?<!:):(\w+)(\([^)]*\))?|\*/g,
          (_, key) => ({ side: 'input', place: 1 })[key] ?? encodeURIComponent(name),
        )
        .replace('::', ':');
    for (const path of new Set(given.map(fill)))
      replies.push(`${method} ${path}: ${await request(token, method, path, method === 'POST' ? {} : undefined)}`);
  }
  return replies;
}

test('the walk would notice: the first caller does find its own', async () => {
  expect(leaksIn(await walkRoutes('first-token', ['GET'], [first.waiting])).length).toBeGreaterThan(3);
  expect(await request('first-token', 'POST', '/api/memory_list', {})).toContain(SECRET);
});

test('no route shows the second caller anything, and a stranger gets only the public ones', async () => {
  expect(leaksIn(await walkRoutes('second-token', METHODS))).toEqual([]);
  const served = (await walkRoutes('wrong', METHODS, [first.waiting])).filter((reply) => /^\S+ \S+: 2/.test(reply));
  expect(leaksIn(served)).toEqual([]);
  expect(served.filter((reply) => !/^GET \/(\.well-known|healthz|\S*: 200 <!doctype html>)/i.test(reply))).toEqual([]);
});

test("every A2A method answers that another's task does not exist", async () => {
  const methods = [];
  for (const version of ['1.0', '0.3']) {
    const reply = await request('second-token', 'POST', `/a2a?A2A-Version=${version}`, { jsonrpc: '2.0', method: '?' });
    methods.push(.../There are: (.*?)\./.exec(reply)[1].split(', '));
  }
  expect(methods).toHaveLength(21);
  for (const method of methods) {
    for (const { id } of before.turns.filter(({ thread_key }) => thread_key === NAME)) {
      const message = { messageId: randomUUID(), role: 1, taskId: id, parts: [{ text: 'yes' }] };
      const target = { url: receiver.url };
      const params = { id, taskId: id, contextId: NAME, message, ...target, pushNotificationConfig: target };
      const reply = await rpc('second-token', method, params);
      expect(reply).not.toContain(SECRET);
      if (!/ListTasks|Card/.test(method)) expect(reply, method).toContain('"code":-32001');
    }
  }
});

test("the operator's operations are closed, and no tool shows anything over the API, MCP or a brain", async () => {
  const a2a = await a2aClient(whelk, { token: 'second-token' });
  await using mcp = await outsideClient(whelk, 'second-token');
  for (const name of schemas.keys()) {
    if (name === 'ask_human') continue;
    const inputs = inputsFor(name, tools.includes(name) ? names : [NAME], NAME);
    const calls = JSON.stringify(inputs.map((input) => ({ name, input })));
    const replies = tools.includes(name) ? [answerOf(await a2a.send(calls))] : [];
    replies.push((await mcp.call(name, inputs[0])).text);
    for (const input of inputs) replies.push(await request('second-token', 'POST', `/api/${name}`, input));
    expect(leaksIn(replies), name).toEqual([]);
    if (!tools.includes(name)) expect(replies.at(-1), name).toMatch(/^403/);
  }
});

test("the same context, message id and chat history lead to none of the others' threads", async () => {
  const from = whelk.model.requests.length;
  const a2a = await a2aClient(whelk, { token: 'second-token' });
  expect(answerOf(await a2a.send(NAME, { contextId: NAME, messageId: NAME }))).toBe(`You said: ${NAME}`);
  const history = [
    { role: 'user', content: 'riddle' },
    { role: 'assistant', content: 'You said: riddle' },
  ];
  expect(await chat('second-token', [...history, { role: 'user', content: NAME }])).toMatch(/^200/);
  expect(leaksIn(whelk.model.requests.slice(from).map(({ all }) => all))).toEqual([]);
});

test("the event feed told of nobody else, and the others' records are as they were", async () => {
  expect(new Set(heard.map(({ owner }) => owner))).toEqual(new Set(['second']));
  expect(othersRows()).toEqual(before);
  expect(answerOf(await first.a2a.send('it is', { taskId: first.waiting }))).toBe('it is');
});
