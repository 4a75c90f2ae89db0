import type { Logger } from 'pino';
import type { LiveConfig } from '../config/live-config.ts';
import type { Store } from '../store/store.ts';
import type { Approvals } from './approvals.ts';
import type { Brains } from './brain.ts';
import type { Bus } from './bus.ts';
import type { Callers } from './callers.ts';
import type { BrainHealth } from './health.ts';
import type { Extensions } from './hooks.ts';
import type { Journal } from './journal.ts';
import type { Operations } from './operations.ts';
import type { Placement } from './placement.ts';
import type { Secrets } from './secrets.ts';

/** The parts that the pipeline is built from. */
export interface Core {
  config: LiveConfig;
  log: Logger;
  store: Store;
  journal: Journal;
  bus: Bus;
  secrets: Secrets;
  callers: Callers;
  operations: Operations;
  approvals: Approvals;
  extensions: Extensions;
  brains: Brains;
  health: BrainHealth;
  placement: Placement;
}
