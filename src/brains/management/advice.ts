import type { LiveConfig } from '../../config/live-config.ts';
import { findBrains } from './found.ts';

/** What to tell a person whose brain is unusable: what was found, and the line that would choose each. */
export function adviceFor(config: LiveConfig, unusable: string): string {
  const { agents, keys } = findBrains(config);
  const nativeLine = unusable === 'native' ? '' : 'agent_runtime: native, with ';
  const found = [
    ...agents
      .filter(({ runtime }) => runtime !== unusable)
      .map(({ runtime, title, path }) => `  agent_runtime: ${runtime}   # ${title}, found at ${path}`),
    ...keys.map(
      ({ variable, provider, model }) =>
        `  ${nativeLine}model: { provider: ${provider}, name: ${model} }   # ${variable} is set`,
    ),
  ];
  return [
    found.length > 0
      ? `Choose a brain with one line in ${config.file}:`
      : `No coding agent was found on PATH, and no model key in the environment. Choose a brain in ${config.file}:`,
    ...(found.length > 0
      ? found
      : ['  agent_runtime: acp:claude   # or codex, gemini, opencode, copilot, qwen; npx fetches it']),
    '  agent_runtime: acp:echo   # no model and no account; it only tries the wiring',
  ].join('\n');
}
