import type { Plugin } from '../../plugin.ts';

export const a2aDoor: Plugin = { name: 'a2a', setup() {} };
