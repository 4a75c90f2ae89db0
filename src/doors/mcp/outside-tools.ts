import type { Whelk } from '../../plugin.ts';
import type { Toolbox } from '../../turns/brain.ts';
import type { Caller } from '../../turns/callers.ts';
import { toolsOf } from '../../turns/profile.ts';
import { createToolbox } from '../../turns/toolbox.ts';

export function outsideTools(whelk: Whelk, caller: Caller): Toolbox {
  return createToolbox(whelk.operations, toolsOf(whelk, caller), () => ({
    caller,
    via: 'mcp',
    signal: whelk.stopping,
  }));
}
