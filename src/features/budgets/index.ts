import type { Plugin } from '../../plugin.ts';

export const budgets: Plugin = { name: 'budgets', setup() {} };
