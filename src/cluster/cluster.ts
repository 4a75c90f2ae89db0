import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readIfPresent } from '../config/source.ts';
import { messageOf, WhelkError } from '../errors.ts';
import type { Duties, Membership } from '../membership.ts';
import { newId } from '../store/ids.ts';
import type { Db, NodeRow, ThreadRow } from '../store/schema.ts';
import type { Core } from '../turns/core.ts';
import { toThread } from '../turns/thread.ts';
import { Handoffs } from './handoffs.ts';
import { expire, leastLoaded, listNodes, register, renew, stateOf } from './nodes.ts';
import { Relay } from './relay.ts';

const BEATS_PER_LEASE = 5;

type Parts = Pick<Core, 'bus' | 'store' | 'journal' | 'log' | 'config'>;

/** This node among others on one Postgres. It holds a lease, and the oldest serving node leads. */
export class Cluster implements Membership {
  node = newId();
  private state: NodeRow['state'];
  private readonly parts: Parts;
  private readonly leaseMs: number;
  private readonly idFile: string;
  private readonly handoffs: Handoffs;
  private readonly relay: Relay;
  private readonly left = new AbortController();
  private leading: { stopper: AbortController; done: Promise<void> } | undefined;
  private beating: Promise<void> | undefined;
  private recovering: Promise<void> | undefined;
  /** Since when this node has reached the database without a break. */
  private connectedSince: number | undefined = 0;

  constructor(connectionString: string, parts: Parts, isServer: boolean) {
    this.parts = parts;
    this.state = isServer ? 'serving' : 'guest';
    this.leaseMs = parts.config.current.timeouts.lease;
    this.idFile = join(parts.config.current.data_dir, 'node');
    this.handoffs = new Handoffs(connectionString, parts.log);
    this.relay = new Relay(connectionString, parts);
  }

  async place(trx: Db, thread: ThreadRow): Promise<string> {
    const node = await this.choose(trx, thread);
    if (node !== this.node) await this.handoffs.send(trx, node, thread.id);
    return node;
  }

  async isAlive(node: string): Promise<boolean> {
    return (await stateOf(this.parts.store.db, node)) !== 'dead';
  }

  async join(duties: Duties): Promise<void> {
    await Promise.all([this.handoffs.start(), this.relay.start()]);
    // This process holds the data directory's lock, so the one before it is dead, whatever its lease says.
    await renew(this.parts.store.db, readIfPresent(this.idFile), 'dead');
    await this.enrol(duties);
    await duties.recover();
    await this.beat(duties);
    this.beating = this.keepBeating(duties);
  }

  async drain(): Promise<void> {
    this.state = 'draining';
    this.leading?.stopper.abort();
    await Promise.all([this.lastWord(), this.leading?.done]);
  }

  async leave(): Promise<void> {
    this.left.abort();
    await Promise.all([this.beating, this.recovering]);
    this.state = 'dead';
    await this.lastWord();
    await Promise.all([this.handoffs.stop(), this.relay.stop()]);
  }

  /** If the database is away, the lease runs out and says the same. */
  private async lastWord(): Promise<void> {
    await renew(this.parts.store.db, this.node, this.state).catch((error) => this.parts.log.warn(messageOf(error)));
  }

  private async choose(trx: Db, thread: ThreadRow): Promise<string> {
    const home = thread.node === null ? 'dead' : await stateOf(trx, thread.node);
    if (thread.node !== null && (home === 'serving' || (home === 'guest' && thread.node === this.node)))
      return thread.node;
    // A directory that the operator chose may exist on this machine alone.
    const isLocal = thread.node === null && toThread(thread).settings.directory !== undefined;
    const chosen = isLocal ? undefined : await leastLoaded(trx, this.node);
    if (chosen) return chosen;
    if ((await stateOf(trx, this.node)) !== 'dead') return this.node;
    throw new WhelkError('unavailable', 'No node can take turns at the moment. Try again shortly.');
  }

  /** The queue comes first: others hand work to a node as soon as it is listed. */
  private async enrol(duties: Duties): Promise<void> {
    const node = newId();
    await this.handoffs.receive(node, duties.advance);
    writeFileSync(this.idFile, node);
    await register(this.parts.store.db, node, this.state);
    this.node = node;
  }

  private async keepBeating(duties: Duties): Promise<void> {
    const { signal } = this.left;
    while (await sleep(this.leaseMs / BEATS_PER_LEASE, true, { signal }).catch(() => false)) {
      try {
        await this.beat(duties);
      } catch (error) {
        if (this.connectedSince !== undefined) this.parts.log.warn(messageOf(error));
        this.connectedSince = undefined;
      }
    }
  }

  private async beat(duties: Duties): Promise<void> {
    const { store, log } = this.parts;
    if (!(await renew(store.db, this.node, this.state))) {
      log.warn('This node was silent for longer than timeouts.lease, so others took its threads. It joins afresh.');
      this.setLeading(false, duties);
      await duties.abandon();
      await this.handoffs.stopReceiving(this.node);
      await this.enrol(duties);
    }
    this.connectedSince ??= Date.now();
    if (this.state !== 'serving') return;
    // After an outage every lease has lapsed, so the others first get the time to renew theirs.
    if (Date.now() - this.connectedSince > this.leaseMs) {
      for (const node of (await expire(store.db, this.leaseMs)).forgotten) await this.handoffs.discard(node);
    }
    const nodes = await listNodes(store.db);
    const leads = nodes.find(({ state }) => state === 'serving')?.id === this.node;
    this.setLeading(leads, duties);
    if (!leads || !nodes.some(({ state }) => state === 'dead' || state === 'draining')) return;
    // Beside the heartbeat, so that a long recovery does not cost this node its own lease.
    this.recovering ??= duties
      .recover()
      .catch((error) => log.warn(`Recovery will be tried again: ${messageOf(error)}`))
      .finally(() => {
        this.recovering = undefined;
      });
  }

  private setLeading(leads: boolean, duties: Duties): void {
    if (!leads) this.leading?.stopper.abort();
    if (!leads || this.state !== 'serving' || this.leading?.stopper.signal.aborted === false) return;
    const stopper = new AbortController();
    const before = this.leading?.done ?? Promise.resolve();
    this.leading = { stopper, done: before.then(() => duties.lead(stopper.signal)) };
  }
}
