import type { Plugin } from '../../plugin.ts';

export const workflows: Plugin = { name: 'workflows', setup() {} };
