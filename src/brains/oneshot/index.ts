import { execa } from 'execa';
import { type Brain, TurnFailure } from '../../turns/brain.ts';
import { renderPrompt } from '../../turns/prompt.ts';
import { newWorkspace } from '../../turns/workspaces.ts';
import type { BrainHost } from '../host.ts';

/** A plain command, run once per prompt. It remembers nothing, so each prompt carries the prefix and a recap. */
export function createOneshotBrain(name: string, { config, sandbox }: BrainHost): Brain {
  return {
    runtime: `acp:${name}`,
    toolPatterns: undefined,
    refusal: () => undefined,
    async open(spec) {
      const { command = name, args = [], env } = config.current.acp.agents[name] ?? {};
      const cwd = spec.workspace ?? newWorkspace(config.current.data_dir, spec.owner);
      return {
        token: undefined,
        resumed: false,
        holdsPrefix: false,
        workspace: cwd,
        sandboxed: sandbox.active,
        async prompt(prompt, { signal, emit }) {
          const wrapped = sandbox.wrap({ command, args }, { cwd, writable: [cwd] });
          const { stdout, stderr, failed } = await execa(wrapped.command, wrapped.args, {
            cwd,
            env: { PATH: process.env.PATH, ...env },
            extendEnv: false,
            input: renderPrompt(prompt),
            cancelSignal: signal,
            reject: false,
          });
          if (failed) throw new TurnFailure('crash', `${command} failed: ${stderr}`);
          emit({ type: 'text', text: stdout });
          return {};
        },
        release() {},
      };
    },
  };
}
