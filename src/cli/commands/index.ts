import type { Command } from 'commander';
import { addAcp } from './acp.ts';
import { addAgents } from './agents.ts';
import { addApprovals } from './approvals.ts';
import { addBackup } from './backup.ts';
import { addBeads } from './beads.ts';
import { addCall } from './call.ts';
import { addCallers } from './callers.ts';
import { addChat } from './chat.ts';
import { addCompare } from './compare.ts';
import { addDoctor } from './doctor.ts';
import { addGoals } from './goals.ts';
import { addInit } from './init.ts';
import { addLoop } from './loop.ts';
import { addMemory } from './memory.ts';
import { addNotes } from './notes.ts';
import { addPlugins } from './plugins.ts';
import { addProjects } from './projects.ts';
import { addRun } from './run.ts';
import { addSchedules } from './schedules.ts';
import { addSend } from './send.ts';
import { addServe } from './serve.ts';
import { addSessions } from './sessions.ts';
import { addSoul } from './soul.ts';
import { addThreads } from './threads.ts';
import { addToken } from './token.ts';
import { addUsage } from './usage.ts';
import { addWorkflows } from './workflows.ts';

/** Every command loads all of these, so each imports anything heavy only when it runs. */
export const commandGroups: ((program: Command) => void)[] = [
  addServe,
  addInit,
  addSend,
  addChat,
  addCall,
  addDoctor,
  addToken,
  addAcp,
  addThreads,
  addApprovals,
  addAgents,
  addSessions,
  addCallers,
  addMemory,
  addBeads,
  addNotes,
  addSoul,
  addWorkflows,
  addPlugins,
  addSchedules,
  addGoals,
  addUsage,
  addProjects,
  addRun,
  addLoop,
  addCompare,
  addBackup,
];
