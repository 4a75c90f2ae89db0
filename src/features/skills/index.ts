import type { Plugin } from '../../plugin.ts';

export const skills: Plugin = { name: 'skills', setup() {} };
