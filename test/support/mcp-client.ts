import { mcpClient } from './tools.ts';
import { TOKEN } from './whelk.ts';

/** The official MCP client, with its results as plain values. */
export async function outsideClient(whelk, token = TOKEN) {
  const client = await mcpClient(whelk, token);
  return {
    tools: async () => (await client.listTools()).tools,
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
    async call(name, input) {
      const { content, isError } = await client.callTool({ name, arguments: input });
      return { text: content[0].text, isError };
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
}
