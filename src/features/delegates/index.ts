import type { Plugin } from '../../plugin.ts';

export const delegates: Plugin = { name: 'delegates', setup() {} };
