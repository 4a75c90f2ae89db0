// The floor of a turn: a Fastify route and an ACP SDK call, storing nothing. With the argument `durable`, it also
// commits one row before the call and one after, which is the least that can keep a message from running twice.
import Database from 'better-sqlite3';
import Fastify from 'fastify';
import { openAgent } from './acp-client.js';

const database = new Database('turns.db');
database.exec('pragma journal_mode = wal; pragma synchronous = full; create table texts (text)');
const insert = process.argv[2] === 'durable' ? database.prepare('insert into texts values (?)') : undefined;
const agent = await openAgent();
const http = Fastify().post('/a2a', async ({ body }) => {
  let text = '';
  const message = body.params.message.parts[0].text;
  insert?.run(message);
  await agent.prompt(message, (chunk) => {
    text += chunk;
  });
  insert?.run(text);
  return { state: 'TASK_STATE_COMPLETED', text };
});
console.log(`listening on ${await http.listen({ host: '127.0.0.1', port: 0 })}`);
