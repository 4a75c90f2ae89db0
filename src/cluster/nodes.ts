import { hostname } from 'node:os';
import { sql } from 'kysely';
import type { Db, NodeRow } from '../store/schema.ts';

// Leases are judged by the database's clock alone, so the nodes' clocks need not agree.
const NOW = sql<number>`(extract(epoch from clock_timestamp()) * 1000)::bigint`;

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
