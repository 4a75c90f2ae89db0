import type { Plugin } from '../../plugin.ts';

export const memory: Plugin = { name: 'memory', setup() {} };
