import * as z from 'zod';
import { count, plainName, positive, scalarText, section, textMap, timeLimit } from '../fields.ts';

export const agent = section({
  command: z.string().min(1).optional().describe('The program to run'),
  args: z.array(scalarText).optional().describe('Its arguments'),
  env: textMap.default({}).describe('Added to its allowlisted environment'),
  mode: z.string().optional().describe('`oneshot` runs a plain command per turn'),
  sessions_per_process: positive.optional().describe('Threads of one caller that may share a process'),
  url: z.url().optional().describe('A remote agent, in place of a command'),
  headers: textMap.default({}).describe('Sent to a remote agent'),
  enabled: z.boolean().default(true).describe('A disabled agent takes no turns'),
});

export const agentKeys = {
  acp: section({
    warm: count.default(1).describe('Ready sessions kept for new threads'),
    max_processes: positive.default(8).describe('Agent processes at once'),
    idle: timeLimit.prefault('15m').describe('An idle process is then stopped; its threads resume on their next turn'),
    agents: z.record(plainName, agent).default({}).describe('Your own agents, and overrides of the presets'),
  }).prefault({}),
};

export type AgentConfig = z.output<typeof agent>;
