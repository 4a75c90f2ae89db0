import type { Plugin } from '../../plugin.ts';

export const fleet: Plugin = { name: 'fleet', setup() {} };
