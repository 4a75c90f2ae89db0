import type { Plugin } from '../../plugin.ts';

export const beads: Plugin = { name: 'beads', setup() {} };
