import type { ThreadSettings } from '../../turns/thread.ts';

export interface Job {
  /** The delegate's name. */
  target: string;
  query: string;
  /** What the job inherits from the call that made it. */
  settings: ThreadSettings;
}
