import { fromKysely, PgBoss } from 'pg-boss';
import type { Logger } from 'pino';
import type { Db } from '../store/schema.ts';

const queueOf = (node: string): string => `node/${node}`;

/** A pg-boss queue per node, of the threads that have a turn waiting for it. */
export class Handoffs {
  private readonly boss: PgBoss;

  constructor(connectionString: string, log: Logger) {
    this.boss = new PgBoss({
      connectionString,
      schema: 'whelk_queues',
      max: 3,
      schedule: false,
      useListenNotify: true,
    });
    // An outage is reported once, by the heartbeat.
    this.boss.on('error', (error) => log.debug(error, 'The hand-off queue failed'));
  }

  async start(): Promise<void> {
    await this.boss.start();
  }

  async receive(node: string, advance: (threadId: string) => Promise<void>): Promise<void> {
    await this.boss.createQueue(queueOf(node), {
      notify: true,
      retryLimit: 1000,
      retryDelay: 1,
      deleteAfterSeconds: 60,
    });
    const options = {
      batchSize: 64,
      localConcurrency: 2,
      burstWhenBatchFull: true,
      pollingIntervalSeconds: 1,
      notifyPollingIntervalSeconds: 1,
    };
    await this.boss.work<{ threadId: string }>(queueOf(node), options, async (jobs) => {
      await Promise.all(jobs.map(({ data }) => advance(data.threadId)));
    });
  }

  /** Part of the transaction that stores the turn, so that neither exists without the other. */
  async send(trx: Db, node: string, threadId: string): Promise<void> {
    await this.boss.send(queueOf(node), { threadId }, { db: fromKysely(trx) });
  }

  stopReceiving(node: string): Promise<void> {
    return this.boss.offWork(queueOf(node), { wait: false });
  }

  discard(node: string): Promise<void> {
    return this.boss.deleteQueue(queueOf(node));
  }

  stop(): Promise<void> {
    return this.boss.stop({ graceful: false });
  }
}
