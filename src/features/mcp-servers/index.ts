import type { Plugin } from '../../plugin.ts';

export const mcpServers: Plugin = { name: 'mcp-servers', setup() {} };
