import * as z from 'zod';
import type { Whelk } from '../../plugin.ts';
import { operation } from '../../turns/operations.ts';
import { type Thread, toThread } from '../../turns/thread.ts';

export function threadOperations(whelk: Whelk) {
  return [
    operation({
      name: 'threads_list',
      description: 'Threads of every caller, most recently used first.',
      who: 'operator',
      input: z.strictObject({ limit: z.int().min(1).max(500).default(50) }),
      async run({ limit }): Promise<{ threads: Thread[] }> {
        const rows = await whelk.store.db
          .selectFrom('threads')
          .selectAll()
          .orderBy('updated_at', 'desc')
          .limit(limit)
          .execute();
        return { threads: rows.map(toThread) };
      },
    }),
  ];
}
