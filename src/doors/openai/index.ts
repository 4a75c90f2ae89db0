import type { Plugin } from '../../plugin.ts';

export const openaiDoor: Plugin = { name: 'openai', setup() {} };
