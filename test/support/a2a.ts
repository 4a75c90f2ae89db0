import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { text as readAll } from 'node:stream/consumers';
import { ListTasksRequest, ListTasksResponse, SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { parseLegacyAgentCard } from '@a2a-js/sdk/compat/v0_3/client';
import { TOKEN } from './whelk.ts';

export const BINDINGS = ['1.0', 'rest', '0.3'] as const;

export const textIn = (holder) => holder?.parts.map((part) => part.text ?? '').join('') ?? '';

/** The text of a task's `response` artifact. */
export const answerOf = (task) => textIn(task.artifacts?.find(({ name }) => name === 'response'));

/** The answer that a client has after these stream events. */
export function answerAfter(events, answer = '') {
  return events.reduce((sum, { task, artifactUpdate: update }) => {
    if (task) return answerOf(task);
    if (update?.artifact.name !== 'response') return sum;
    return (update.append ? sum : '') + textIn(update.artifact);
  }, answer);
}

async function* asJson(stream) {
  for await (const event of stream) yield StreamResponse.toJSON(event);
}

/** `content` is text, or a list of parts. Options are the message's fields, and `configuration`. */
function requestOf(content, { configuration, ...fields } = {}) {
  const parts = typeof content === 'string' ? [{ text: content }] : content;
  return SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts, ...fields },
    configuration,
  });
}

/**
 * The official client on one binding, made from the server's card. Whatever the binding, the helpers take and give
 * the JSON of A2A 1.0. A restarted server has a new port, and needs a new client.
 */
export async function a2aClient(whelk, { binding = '1.0', token = TOKEN, headers = {} } = {}) {
  const fetchImpl = (url, init) =>
    fetch(url, { ...init, headers: { ...init?.headers, ...headers, authorization: `Bearer ${token}` } });
  const legacyCompat = { enabled: binding === '0.3' };
  const transport =
    binding === 'rest'
      ? new RestTransportFactory({ fetchImpl })
      : new JsonRpcTransportFactory({ fetchImpl, legacyCompat });
  const factory = new ClientFactory({
    transports: [transport],
    cardResolver: new DefaultAgentCardResolver({ legacyCompat }),
  });
  const client = await (binding === '0.3'
    ? factory.createFromAgentCard(await legacyCard(whelk))
    : factory.createFromUrl(whelk.url));
  return {
    client,
    send: async (content, options) => Task.toJSON(await client.sendMessage(requestOf(content, options))),
    stream: (content, options, signal) => asJson(client.sendMessageStream(requestOf(content, options), { signal })),
    subscribe: (id, signal) => asJson(client.resubscribeTask({ id }, { signal })),
    get: async (id, historyLength) => Task.toJSON(await client.getTask({ id, historyLength })),
    list: async (filters) => ListTasksResponse.toJSON(await client.listTasks(ListTasksRequest.fromJSON(filters))),
    cancel: async (id) => Task.toJSON(await client.cancelTask({ id })),
  };
}

/** The card as a client that knows only 0.3 reads it. */
async function legacyCard({ url }) {
  const { supportedInterfaces: _unknown, ...card } = await (await fetch(`${url}/.well-known/agent-card.json`)).json();
  return parseLegacyAgentCard(card);
}

/** A webhook receiver on loopback. Set `respond` to answer with anything but 200. */
export async function startReceiver() {
  const receiver = {
    requests: [],
    respond: (_request, response) => response.end(),
    /** The bodies that arrived at one path. */
    bodies: (path) => receiver.requests.filter((request) => request.path === path).map(({ body }) => body),
    close() {
      server.closeAllConnections();
      server.close();
    },
    [Symbol.dispose]: () => receiver.close(),
  };
  const server = createServer(async (incoming, response) => {
    const text = await readAll(incoming).catch(() => '');
    const request = { path: incoming.url, headers: incoming.headers, body: text && JSON.parse(text) };
    receiver.requests.push(request);
    receiver.respond(request, response);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return Object.assign(receiver, { url: `http://127.0.0.1:${server.address().port}` });
}
