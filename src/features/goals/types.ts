import type { Budgets, GoalSpec } from '../../config/sections/unattended.ts';

export const OUTCOMES = ['achieved', 'exhausted', 'stalled', 'abandoned', 'cancelled'] as const;

export type Outcome = (typeof OUTCOMES)[number];

/** An unfinished goal is `active` while its turn is queued or running, and `paused` otherwise. */
export type GoalStatus = 'active' | 'paused' | Outcome;

export interface Verdict {
  met: boolean;
  evidence: string;
}

export interface Iteration extends Verdict {
  /** From 1. */
  number: number;
  /** The brain whose work was verified. */
  runtime: string | null;
  turnId: string;
  at: number;
}

export interface Goal {
  id: string;
  owner: string;
  threadId: string;
  threadKey: string;
  /** The turn that works on it, or that did last. */
  turnId: string | null;
  condition: string;
  verifier: GoalSpec['verifier'];
  status: GoalStatus;
  /** Why it is paused, or why it ended. */
  reason: string | null;
  plan: string;
  iterationCount: number;
  maxIterations: number;
  budgets: Budgets;
  createdAt: number;
  finishedAt: number | null;
}

export interface GoalDetail extends Goal {
  iterations: Iteration[];
}

export interface NewGoal extends GoalSpec {
  id?: string;
  budgets?: Budgets;
}
