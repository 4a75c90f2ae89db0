import { hostname } from 'node:os';
import { sql } from 'kysely';
import type { Db, NodeRow } from '../store/schema.ts';

// Leases are judged by the database's clock alone, so the nodes' clocks need not agree.
const NOW = sql<number>`(extract(epoch from clock_timestamp()) * 1000)::bigint`;
const PLACEMENT_LOCK = 7871;
const RECENT_THREADS = 256;

export async function register(db: Db, id: string, state: NodeRow['state']): Promise<void> {
  await db.insertInto('nodes').values({ id, host: hostname(), state, started_at: NOW, seen_at: NOW }).execute();
}

/** Returns false if the node has been declared dead. That is final for its id. */
export async function renew(db: Db, id: string, state: NodeRow['state']): Promise<boolean> {
  const query = db.updateTable('nodes').set({ state, seen_at: NOW }).where('id', '=', id).where('state', '!=', 'dead');
  return (await query.executeTakeFirstOrThrow()).numUpdatedRows > 0n;
}

/** Declares silent nodes dead. They stay listed for one more lease, in case work was still on its way to them. */
export async function expire(db: Db, leaseMs: number): Promise<{ forgotten: string[] }> {
  const lapsed = sql<number>`${NOW} - ${leaseMs}`;
  const gone = await db
    .deleteFrom('nodes')
    .where('state', '=', 'dead')
    .where('seen_at', '<', lapsed)
    .returning('id')
    .execute();
  await db.updateTable('nodes').set({ state: 'dead', seen_at: NOW }).where('seen_at', '<', lapsed).execute();
  return { forgotten: gone.map(({ id }) => id) };
}

/** Oldest first. */
export function listNodes(db: Db): Promise<NodeRow[]> {
  return db.selectFrom('nodes').selectAll().orderBy('started_at').orderBy('id').execute();
}

export async function stateOf(db: Db, id: string): Promise<NodeRow['state']> {
  return (await db.selectFrom('nodes').select('state').where('id', '=', id).executeTakeFirst())?.state ?? 'dead';
}

/** The serving node with the fewest unfinished turns, then the fewest recent threads, then `preferred`. */
export async function leastLoaded(trx: Db, preferred: string): Promise<string | undefined> {
  // One at a time, or a burst of new threads would all see the same node as idle.
  await sql`select pg_advisory_xact_lock(${PLACEMENT_LOCK})`.execute(trx);
  const { rows } = await sql<{ id: string }>`
    select nodes.id from nodes
    left join (
      select threads.node, count(*) as turns from turns join threads on threads.id = turns.thread_id
      where turns.finished_at is null group by threads.node) busy on busy.node = nodes.id
    left join (
      select node, count(*) as threads from (select node from threads order by updated_at desc limit ${RECENT_THREADS}) newest
      group by node) recent on recent.node = nodes.id
    where nodes.state = 'serving'
    order by coalesce(busy.turns, 0), coalesce(recent.threads, 0), nodes.id <> ${preferred}
    limit 1`.execute(trx);
  return rows[0]?.id;
}
