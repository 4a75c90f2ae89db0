// What a TypeScript user would write instead of Whelk: the A2A SDK's default handler and SQLite task store, and one
// agent process per context.
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent, DefaultRequestHandler, JsonRpcTransportHandler, ServerCallContext } from '@a2a-js/sdk/server';
import { DatabaseTaskStore } from '@a2a-js/sdk/server/database';
import Database from 'better-sqlite3';
import Fastify from 'fastify';
import { Kysely, SqliteDialect } from 'kysely';
import { openAgent } from './acp-client.js';

const database = new Database('tasks.db');
database.exec('pragma journal_mode = wal; pragma synchronous = full');
const store = new DatabaseTaskStore(new Kysely({ dialect: new SqliteDialect({ database }) }));
const agents = new Map();

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_WORKING' } })));
    if (!agents.has(contextId)) agents.set(contextId, await openAgent());
    let append = false;
    await agents.get(contextId).prompt(userMessage.parts[0].content.value, (text) => {
      const artifact = { artifactId: 'response', name: 'response', parts: [{ text }] };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, append })));
      append = true;
    });
    const status = { state: 'TASK_STATE_COMPLETED' };
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    bus.finished();
  },
};

const card = { name: 'glue', capabilities: { streaming: true } };
const transport = new JsonRpcTransportHandler(new DefaultRequestHandler(AgentCard.fromJSON(card), store, executor));
const http = Fastify()
  .get('/.well-known/agent-card.json', () => card)
  .post('/a2a', async ({ body }, reply) => {
    const response = await transport.handle(body, new ServerCallContext({ requestedVersion: '1.0' }));
    if (!(Symbol.asyncIterator in response)) return response;
    reply.hijack().raw.writeHead(200, { 'content-type': 'text/event-stream' });
    for await (const event of response) reply.raw.write(`data: ${JSON.stringify(event)}\n\n`);
    reply.raw.end();
  });
console.log(`listening on ${await http.listen({ host: '127.0.0.1', port: 0 })}`);
