import type { Plugin } from '../../plugin.ts';

export const notes: Plugin = { name: 'notes', setup() {} };
