import type { Instance } from '../run.ts';

/** What `whelk serve` says once it listens. */
export async function greet({ whelk, address }: Instance): Promise<void> {
  console.log(`Whelk is listening on ${address.url} with the brain ${whelk.config.current.agent_runtime}`);
}
