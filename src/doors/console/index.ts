import type { Plugin } from '../../plugin.ts';

export const consoleDoor: Plugin = { name: 'console', setup() {} };
