import type { Plugin } from '../../plugin.ts';

export const longCalls: Plugin = { name: 'long-calls', setup() {} };
