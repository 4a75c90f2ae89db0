// The floor of a turn: a Fastify route and an ACP SDK call, storing nothing.
import Fastify from 'fastify';
import { openAgent } from './acp-client.js';

const agent = await openAgent();
const http = Fastify().post('/a2a', async ({ body }) => {
  let text = '';
  await agent.prompt(body.params.message.parts[0].text, (chunk) => {
    text += chunk;
  });
  return { state: 'TASK_STATE_COMPLETED', text };
});
console.log(`listening on ${await http.listen({ host: '127.0.0.1', port: 0 })}`);
