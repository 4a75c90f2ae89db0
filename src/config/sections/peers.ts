import { names, section } from '../fields.ts';

export const peerKeys = {
  push: section({
    allow_hosts: names.default([]).describe('Private hosts that webhooks may reach'),
  }).prefault({}),
};
