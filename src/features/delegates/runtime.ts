import { WhelkError } from '../../errors.ts';
import type { Whelk } from '../../plugin.ts';
import type { CallContext } from '../../turns/operations.ts';
import { leastAccess } from '../../turns/rights.ts';
import type { ThreadSettings } from '../../turns/thread.ts';
import type { Job } from './job.ts';

/** Runs a job on another brain, in a child thread that works in the calling thread's workspace. */
export async function askRuntime(
  whelk: Whelk,
  { target, query, settings: inherited, runtime, readOnly }: Job & { runtime: string; readOnly: boolean },
  { caller, thread, active, signal }: CallContext,
): Promise<string> {
  const directory = thread?.settings.directory ?? (thread?.workspace ? { path: thread.workspace } : undefined);
  const limits: ThreadSettings = readOnly ? { access: leastAccess('read', inherited.access), tools: [] } : {};
  const turn = await whelk.turns.run(
    {
      owner: caller.name,
      source: 'delegate',
      parts: [{ type: 'text', text: query }],
      runtime,
      noFallback: true,
      parentTurnId: active?.turn.id,
      newThread: { parentId: thread?.id, settings: { ...inherited, directory, ...limits } },
    },
    signal,
  );
  if (turn.error) throw new WhelkError('failed', `"${target}" did not finish: ${turn.error.message}`);
  return turn.answer;
}
