import type { Plugin } from '../../plugin.ts';

export const goals: Plugin = { name: 'goals', setup() {} };
