import type { Migration } from '../store/migrate.ts';
import type { Db } from '../store/schema.ts';
import type { Core } from '../turns/core.ts';

export const outboxMigrations: Migration[] = [];

export interface Delivery {
  owner: string;
  url: string;
  headers?: Record<string, string>;
  /** Sent as JSON. */
  body: unknown;
  /** Deliveries with one key go out in order. */
  orderKey: string;
}

export interface DeliveryState {
  status: 'pending' | 'delivered' | 'failed';
  attempts: number;
  error: string | null;
}

/** Webhook deliveries that survive a restart. */
export class Outbox {
  readonly core: Core;

  constructor(core: Core) {
    this.core = core;
  }

  /** Throws a WhelkError for an address that may never be reached, so that it can be refused when it is given. */
  async checkUrl(_url: string): Promise<void> {}

  /** Stores a delivery as part of a transaction, and returns its id. */
  async add(_trx: Db, _delivery: Delivery): Promise<string> {
    throw new Error('not implemented');
  }

  async state(_id: string): Promise<DeliveryState | undefined> {
    return undefined;
  }

  /** Delivers until the signal aborts. One node runs this at a time. */
  async run(_signal: AbortSignal): Promise<void> {}
}
