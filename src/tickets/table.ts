import { type Migration, statements } from '../store/migrate.ts';

export interface TicketRow {
  id: string;
  owner: string;
  /** Who knows how to wait for the work. A `call` lives in one process, and ends with it. */
  kind: string;
  title: string;
  /** Where the result goes. Without a thread it waits for `task_result`. */
  thread_id: string | null;
  turn_id: string | null;
  /** How many results in a row have woken the thread, with no other message between. */
  wakes: number;
  status: 'running' | 'completed' | 'failed' | 'canceled';
  /** The node that must see it through. Null once nothing is left to do. */
  node: string | null;
  created_at: number;
  cost_usd: number | null;
  /** JSON, or the error's message. */
  result: string | null;
}

export interface TicketTables {
  tickets: TicketRow;
}

export const ticketMigrations: Migration[] = [
  statements(
    `create table tickets (
      id text primary key, owner text not null, kind text not null, title text not null,
      thread_id text references threads (id) on delete cascade, turn_id text, wakes integer not null,
      status text not null, node text, created_at bigint not null, cost_usd double precision, result text)`,
    'create index tickets_open on tickets (node) where node is not null',
    'create index tickets_by_thread on tickets (thread_id)',
    'create index tickets_by_age on tickets (created_at)',
  ),
];
