import { WhelkError } from '../errors.ts';
import type { Brain, Brains } from '../turns/brain.ts';
import type { BrainHost } from './host.ts';

export class BrainRegistry implements Brains {
  readonly host: BrainHost;

  constructor(host: BrainHost) {
    this.host = host;
  }

  get(runtime: string): Brain {
    throw new WhelkError('invalid', `There is no runtime "${runtime}".`);
  }

  runtimes(): string[] {
    return [];
  }

  async dismiss(_threadId: string): Promise<void> {}

  /** Called once the server listens. `warm` is false when one command runs Whelk in its own process. */
  async start(_options: { warm: boolean }): Promise<void> {}

  async stop(): Promise<void> {}
}
