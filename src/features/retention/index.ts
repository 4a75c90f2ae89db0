import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import * as z from 'zod';
import type { Plugin, Whelk } from '../../plugin.ts';
import { operation } from '../../turns/operations.ts';
import { workspaceRoot } from '../../turns/workspaces.ts';

const SWEEP_MS = 3_600_000;
/** Small enough that live turns barely wait for the store. */
const BATCH = 200;

interface Pruned {
  turns: number;
  threads: number;
  workspaces: number;
}

async function pruneTurns({ store, stopping }: Whelk, before: number): Promise<number> {
  let total = 0;
  const owners = await store.db.selectFrom('threads').select('owner').distinct().execute();
  for (const { owner } of owners) {
    for (let deleted = BATCH; deleted === BATCH && !stopping.aborted; total += deleted) {
      deleted = await store.commit(async (trx) => {
        const old = trx
          .selectFrom('turns')
          .select('id')
          .where('owner', '=', owner)
          .where('updated_at', '<', before)
          .where('finished_at', 'is not', null)
          .limit(BATCH);
        return Number((await trx.deleteFrom('turns').where('id', 'in', old).executeTakeFirstOrThrow()).numDeletedRows);
      });
    }
  }
  await store.commit((trx) => trx.deleteFrom('approvals').where('expires_at', '<', before).execute());
  return total;
}

/** Threads with no turn and no child left. A parent goes in the sweep after its children. */
async function pruneThreads({ store, threads }: Whelk, before: number): Promise<number> {
  const empty = await store.db
    .selectFrom('threads')
    .select('id')
    .where('updated_at', '<', before)
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom('turns').select('id').whereRef('thread_id', '=', 'threads.id'))),
    )
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom('threads as child').select('id').whereRef('child.parent_id', '=', 'threads.id'))),
    )
    .execute();
  for (const { id } of empty) await threads.remove(id);
  return empty.length;
}

/** Only those that Whelk made: a directory that the operator chose is never touched. */
async function pruneWorkspaces({ store, config, brains }: Whelk, before: number): Promise<number> {
  const idle = await store.db
    .selectFrom('threads')
    .select(['id', 'owner', 'workspace', 'settings'])
    .where('updated_at', '<', before)
    .where('workspace', 'is not', null)
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom('turns')
            .select('id')
            .whereRef('thread_id', '=', 'threads.id')
            .where((eb) => eb.or([eb('finished_at', 'is', null), eb('finished_at', '>=', before)])),
        ),
      ),
    )
    .execute();
  let removed = 0;
  for (const { id, owner, workspace, settings } of idle) {
    const path = join(workspaceRoot(config.current.data_dir, owner), basename(workspace ?? ''));
    if (JSON.parse(settings).directory || !existsSync(path)) continue;
    await brains.dismiss(id);
    await rm(path, { recursive: true, force: true });
    removed++;
  }
  return removed;
}

async function prune(whelk: Whelk): Promise<Pruned> {
  const { turns, workspaces } = whelk.config.current.retention;
  const now = Date.now();
  return {
    workspaces: workspaces === undefined ? 0 : await pruneWorkspaces(whelk, now - workspaces),
    turns: turns === undefined ? 0 : await pruneTurns(whelk, now - turns),
    threads: turns === undefined ? 0 : await pruneThreads(whelk, now - Math.max(turns, workspaces ?? 0)),
  };
}

export const retention: Plugin = {
  name: 'retention',
  setup(whelk) {
    whelk.addOperations([
      operation({
        name: 'retention_apply',
        description:
          'Delete what is older than the `retention` settings now. A server does so at start and every hour.',
        who: 'operator',
        input: z.strictObject({}),
        run: (): Promise<Pruned> => prune(whelk),
      }),
    ]);
    if (!whelk.isServer) return;
    const sweep = (): void =>
      void prune(whelk).catch((error) => whelk.stopping.aborted || whelk.log.error(error, 'Pruning failed'));
    // Every node sweeps, because each has workspaces of its own.
    whelk.onStart(() => {
      sweep();
      setInterval(sweep, SWEEP_MS).unref();
    });
  },
};
