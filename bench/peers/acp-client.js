import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { client, ndJsonStream } from '@agentclientprotocol/sdk';

export const INSTANT = { command: process.execPath, args: [join(import.meta.dirname, 'instant-agent.js')] };

/** One agent process with one session, through the ACP SDK alone. */
export async function openAgent() {
  const child = spawn(INSTANT.command, INSTANT.args, { stdio: ['pipe', 'pipe', 'inherit'] });
  let onText;
  const { agent } = client({ name: 'bench' })
    .onNotification('session/update', ({ params }) => onText(params.update.content.text))
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request('initialize', { protocolVersion: 1 });
  const { sessionId } = await agent.request('session/new', { cwd: process.cwd(), mcpServers: [] });
  return {
    prompt(text, listener) {
      onText = listener;
      return agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });
    },
    [Symbol.dispose]: () => child.kill(),
  };
}
