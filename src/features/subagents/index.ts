import type { Plugin } from '../../plugin.ts';

export const subagents: Plugin = { name: 'subagents', setup() {} };
