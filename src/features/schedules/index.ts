import type { Plugin } from '../../plugin.ts';

export const schedules: Plugin = { name: 'schedules', setup() {} };
