import type { LiveConfig } from '../../config/live-config.ts';

/** What to tell a person whose brain is unusable. */
export function adviceFor(config: LiveConfig, _runtime: string): string {
  return `Set agent_runtime or model in ${config.file}. To try the wiring without an account: agent_runtime: acp:echo`;
}
