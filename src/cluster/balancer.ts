import { sql } from 'kysely';
import type { Db } from '../store/schema.ts';

const RECENT_THREADS = 256;
/** Longer than it takes a placement to commit, after which the store shows it. */
const FRESH_MS = 500;

interface Load {
  id: string;
  turns: number;
  threads: number;
}

/** Picks a node for a thread that has none. It takes no lock, so a frozen node holds up no other. */
export class Balancer {
  private fresh: { threadId: string; node: string; at: number }[] = [];

  /** The serving node with the fewest unfinished turns, then the fewest recent threads, then `preferred`. */
  async choose(trx: Db, threadId: string, preferred: string): Promise<string | undefined> {
    this.fresh = this.fresh.filter(({ at }) => performance.now() - at < FRESH_MS);
    const loads = await this.storedLoads(trx);
    // Without this, a burst of new threads would all see the same node as idle.
    const placed = Map.groupBy(this.fresh, ({ node }) => node);
    const turnsOn = ({ id, turns }: Load): number => turns + (placed.get(id)?.length ?? 0);
    const [least] = loads.sort(
      (a, b) =>
        turnsOn(a) - turnsOn(b) || a.threads - b.threads || Number(b.id === preferred) - Number(a.id === preferred),
    );
    if (least) this.fresh.push({ threadId, node: least.id, at: performance.now() });
    return least?.id;
  }

  private async storedLoads(trx: Db): Promise<Load[]> {
    const counted = this.fresh.map(({ threadId }) => threadId);
    const { rows } = await sql<Load>`
      select nodes.id, coalesce(busy.turns, 0) as turns, coalesce(recent.threads, 0) as threads from nodes
      left join (
        select threads.node, count(*) as turns from turns join threads on threads.id = turns.thread_id
        where turns.finished_at is null and threads.id <> all (${counted}) group by threads.node
      ) busy on busy.node = nodes.id
      left join (
        select node, count(*) as threads
        from (select node from threads order by updated_at desc limit ${RECENT_THREADS}) newest group by node
      ) recent on recent.node = nodes.id
      where nodes.state = 'serving'`.execute(trx);
    return rows;
  }
}
