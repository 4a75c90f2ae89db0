import type { Plugin } from '../../plugin.ts';

export const accounts: Plugin = { name: 'accounts', setup() {} };
