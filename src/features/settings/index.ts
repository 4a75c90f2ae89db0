import type { Plugin } from '../../plugin.ts';

export const settings: Plugin = { name: 'settings', setup() {} };
