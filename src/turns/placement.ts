import type { Db } from '../store/schema.ts';

/** Which node does what. */
export interface Placement {
  /** This process, as turns and threads record it. */
  readonly node: string;
  /** The node that runs a thread's next turn, given the one that ran its last. */
  choose(trx: Db, home: string | null): string | Promise<string>;
  /** Whether a node still runs. Work that a dead one held is for others to pick up. */
  isAlive(node: string): Promise<boolean>;
}

export function singleNode(node: string): Placement {
  return { node, choose: () => node, isAlive: async (other) => other === node };
}
