import type { Logger } from 'pino';
import type { LiveConfig } from '../config/live-config.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { SessionProfile } from '../turns/brain.ts';
import type { Bus } from '../turns/bus.ts';
import type { Mounts } from '../turns/mounts.ts';

/** What Whelk lends its brains. */
export interface BrainHost {
  config: LiveConfig;
  log: Logger;
  bus: Bus;
  mounts: Mounts;
  sandbox: Sandbox;
  /** What a new thread of this caller would open its session with; for warming and testing. */
  profileFor(runtime: string, owner: string): SessionProfile;
}
