import * as z from 'zod';
import { WhelkError } from '../../errors.ts';
import type { Whelk } from '../../plugin.ts';
import type { Toolbox } from '../../turns/brain.ts';
import type { Caller } from '../../turns/callers.ts';
import { operation } from '../../turns/operations.ts';
import { toolsOf } from '../../turns/profile.ts';
import { createToolbox } from '../../turns/toolbox.ts';
import { type Evidence, evidenceOf } from '../../turns/turn.ts';

const ASK = 'ask_agent';

/** No allowlist can name it, so a brain cannot call itself. Outside clients are given it beside their allowlist. */
export function askOperation(whelk: Whelk) {
  return operation({
    name: ASK,
    description: 'Ask the agent itself, with its persona, memory and tools. Pass the returned `thread` to continue.',
    who: 'operator',
    input: z.strictObject({ message: z.string(), thread: z.string().optional() }),
    async run(
      { message, thread },
      { caller, signal },
    ): Promise<{ answer: string; thread: string; evidence: Evidence }> {
      const parts = [{ type: 'text' as const, text: message }];
      const turn = await whelk.turns.run(
        { owner: caller.name, thread, parts, source: 'mcp', fromCaller: true },
        signal,
      );
      if (turn.error) throw new WhelkError('failed', turn.error.message);
      return { answer: turn.answer, thread: turn.threadKey, evidence: evidenceOf(turn, whelk.config.current.name) };
    },
  });
}

export function outsideTools(whelk: Whelk, caller: Caller): Toolbox {
  const tools = [...toolsOf(whelk, caller), ASK];
  return createToolbox(whelk.operations, tools, () => ({ caller, via: 'mcp', signal: whelk.stopping }));
}
