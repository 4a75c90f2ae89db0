import { type Migration, statements } from '../../store/migrate.ts';
import type { RunStatus, StepStatus } from './run.ts';

export interface RunRow {
  id: string;
  owner: string;
  name: string;
  status: Exclude<RunStatus, 'waiting'>;
  /** Set to ask the node that drives it to stop. */
  canceling: number;
  /** The thread and the turn that started it, if a brain did. */
  thread_id: string | null;
  turn_id: string | null;
  node: string;
  created_at: number;
  finished_at: number | null;
  /** All that it needs, as it was at the start, so that an edited recipe cannot confuse a resumed run. */
  plan: string;
  output: string | null;
}

export interface StepRow {
  run_id: string;
  owner: string;
  id: string;
  status: StepStatus;
  thread_id: string | null;
  turn_id: string | null;
  approval_id: string | null;
  evidence: string | null;
  error: string | null;
  output: string | null;
}

export interface WorkflowTables {
  workflows: { owner: string; key: string; recipe: string };
  workflow_runs: RunRow;
  workflow_steps: StepRow;
}

export const migrations: Migration[] = [
  statements(
    'create table workflows (owner text not null, key text not null, recipe text not null, primary key (owner, key))',
    `create table workflow_runs (
      id text primary key, owner text not null, name text not null, status text not null, canceling integer not null,
      thread_id text references threads (id) on delete cascade, turn_id text, node text not null,
      created_at bigint not null, finished_at bigint, plan text not null, output text)`,
    'create index workflow_runs_open on workflow_runs (owner, thread_id) where finished_at is null',
    'create index workflow_runs_recent on workflow_runs (created_at)',
    'create index workflow_runs_by_thread on workflow_runs (thread_id)',
    `create table workflow_steps (
      run_id text not null references workflow_runs (id) on delete cascade, owner text not null, id text not null,
      status text not null, thread_id text, turn_id text, approval_id text, evidence text, error text, output text,
      primary key (run_id, id))`,
  ),
];
