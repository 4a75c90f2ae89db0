// An ACP agent that answers at once. A message with "chunks N" gets N chunks, and one with "crash NAME" ends the
// agent that was started under that name.
import { randomUUID } from 'node:crypto';
import { Readable, Writable } from 'node:stream';
import { agent, ndJsonStream } from '@agentclientprotocol/sdk';

const [name = 'instant'] = process.argv.slice(2);
const agentCapabilities = { mcpCapabilities: { http: true }, sessionCapabilities: { resume: {}, close: {} } };

await agent({ name })
  .onRequest('initialize', () => ({ protocolVersion: 1, agentCapabilities }))
  .onRequest('session/new', () => ({ sessionId: randomUUID() }))
  .onRequest('session/resume', () => ({}))
  .onRequest('session/close', () => ({}))
  .onRequest('session/prompt', async ({ params: { sessionId, prompt }, client }) => {
    const whole = prompt[0].text;
    const message = whole.slice(Math.max(0, whole.lastIndexOf('<message>')));
    if (message.includes(`crash ${name}`)) process.exit(1);
    const chunks = Number(/chunks (\d+)/.exec(message)?.[1] ?? 0);
    const content = { type: 'text', text: chunks ? 'some words ' : `${whole.length} characters` };
    for (let sent = 0; sent < (chunks || 1); sent++) {
      await client.notify('session/update', { sessionId, update: { sessionUpdate: 'agent_message_chunk', content } });
    }
    return { stopReason: 'end_turn' };
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin))).closed;
process.exit();
