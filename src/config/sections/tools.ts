import * as z from 'zod';
import { httpUrl, names, scalarText, section, textMap } from '../fields.ts';

export const mcpServer = section({
  command: z.string().min(1).optional().describe('The program of a stdio server'),
  args: z.array(scalarText).default([]).describe('Its arguments'),
  env: textMap.default({}).describe('Its environment'),
  url: httpUrl.optional().describe('The address of an HTTP server'),
  headers: textMap.default({}).describe('Sent to an HTTP server'),
}).refine((server) => (server.command === undefined) !== (server.url === undefined), 'give either command or url');

export const toolKeys = {
  operator_mcp: section({
    tools: names.default([]).describe('Tools for ACP brains and outside clients. Empty means none; `*` works'),
  }).prefault({}),
  mcp_servers: z
    .record(z.string().regex(/^[\w-]+$/), mcpServer)
    .default({})
    .describe('Outside MCP servers'),
};

export type McpServerConfig = z.output<typeof mcpServer>;
