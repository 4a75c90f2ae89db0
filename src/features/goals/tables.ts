import { type Migration, statements } from '../../store/migrate.ts';
import type { Outcome } from './types.ts';

export interface GoalRow {
  id: string;
  owner: string;
  thread_id: string;
  /** Names the turn that works on it. Whether the goal is active follows from that turn, so the two cannot disagree. */
  message_id: string;
  condition: string;
  verifier: string;
  budgets: string;
  plan: string;
  iterations: number;
  max_iterations: number;
  outcome: Outcome | null;
  reason: string | null;
  created_at: number;
  finished_at: number | null;
}

export interface GoalTables {
  goals: GoalRow;
  goal_iterations: {
    goal_id: string;
    owner: string;
    number: number;
    met: number;
    evidence: string;
    runtime: string | null;
    turn_id: string;
    at: number;
  };
}

export const migrations: Migration[] = [
  statements(
    `create table goals (
      id text primary key, owner text not null, thread_id text not null references threads (id) on delete cascade,
      message_id text not null, condition text not null, verifier text not null, budgets text not null,
      plan text not null, iterations integer not null, max_iterations integer not null, outcome text, reason text,
      created_at bigint not null, finished_at bigint)`,
    'create unique index goals_open on goals (thread_id) where outcome is null',
    'create index goals_by_thread on goals (thread_id)',
    'create index goals_recent on goals (created_at)',
    `create table goal_iterations (
      goal_id text not null references goals (id) on delete cascade, owner text not null, number integer not null,
      met integer not null, evidence text not null, runtime text, turn_id text not null, at bigint not null,
      primary key (goal_id, number))`,
  ),
];
