// An MCP server on stdio with the one tool that TOOL names. It is written by hand, so that it starts at once.
import { createInterface } from 'node:readline';

const name = process.env.TOOL;
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name, version: '1' },
    },
    'tools/list': { tools: [{ name, description: 'A test tool', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: `${name} got ${JSON.stringify(params?.arguments)}` }] },
    ping: {},
  }[method];
  const outcome = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
}
