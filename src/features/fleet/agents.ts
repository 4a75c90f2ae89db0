import type { BrainInfo, BrainList } from '../../brains/management/api.ts';
import type { Whelk } from '../../plugin.ts';
import { allowedRuntime } from '../../turns/admission.ts';
import { OPERATOR } from '../../turns/callers.ts';

export const NO_FILE_TOOLS =
  'has no file tools of its own, so it cannot read or change a project. ' +
  'Name a coding agent, such as `agent: claude`, or give it file tools under `mcp_servers`.';

export async function listBrains({ operations, callers, stopping }: Whelk): Promise<BrainInfo[]> {
  const context = { caller: callers.get(OPERATOR), via: 'internal' as const, signal: stopping };
  return ((await operations.call('brains_list', {}, context)) as BrainList).brains;
}

/** Whether a brain has no tools of its own, and so reaches files only through MCP servers. */
export const lacksFileTools = (brain: BrainInfo | undefined): boolean => brain?.kind === 'native';

/** Throws a WhelkError that lists the known runtimes. */
export function checkAgent(whelk: Whelk, agent: string | null): void {
  if (agent !== null) allowedRuntime(whelk, agent, whelk.callers.get(OPERATOR));
}
