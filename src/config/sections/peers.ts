import * as z from 'zod';
import { httpUrl, names, plainName, runtimeName, scalarText, section } from '../fields.ts';

const delegate = section({
  description: z.string().trim().optional().describe('Tells the brain what to use it for'),
  a2a: httpUrl.optional().describe('The address of an A2A agent, or of its card'),
  token: scalarText.pipe(z.string().trim()).optional().describe("The A2A agent's bearer token"),
  runtime: runtimeName.optional().describe('Another brain, in place of an A2A agent'),
  read_only: z.boolean().optional().describe("A runtime may only read, and gets none of Whelk's tools. Default: true"),
})
  .refine(({ a2a, runtime }) => (a2a === undefined) !== (runtime === undefined), 'give either a2a or runtime')
  .refine(({ a2a, read_only }) => !(a2a && read_only), 'Whelk cannot hold an A2A agent to read_only');

export const peerKeys = {
  delegates: z.record(plainName, delegate).default({}).describe('Other agents that `delegate_to` can hand a job to'),
  push: section({
    allow_hosts: names
      .default([])
      .describe("Private hosts that webhooks, and the URLs of a message's parts, may reach"),
  }).prefault({}),
};

export type DelegateConfig = z.output<typeof delegate>;
