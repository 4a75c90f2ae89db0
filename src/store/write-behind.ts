import type { Logger } from 'pino';
import type { Db } from './schema.ts';
import type { Store } from './store.ts';

const RETRY_MS = 1000;
/** Bounds memory while the store takes nothing, as on a full disk. */
const MOST_PENDING = 50_000;

export interface Writing<Row> {
  /** How long rows gather. With 0 they join the commit that is already on its way, at no cost of their own. */
  delayMs: number;
  /** Joins two rows of one key. */
  merge(earlier: Row, later: Row): Row;
  write(trx: Db, rows: Row[]): Promise<void>;
}

/** Bookkeeping that nobody waits for. Rows are merged by key, written in order, and tried again if that fails. */
export class WriteBehind<Row> {
  private readonly parts: { store: Store; log: Logger };
  private readonly writing: Writing<Row>;
  private pending = new Map<string, Row>();
  private timer: NodeJS.Timeout | undefined;
  private flushing: Promise<void> = Promise.resolve();
  private isFailing = false;

  constructor(parts: { store: Store; log: Logger }, writing: Writing<Row>) {
    this.parts = parts;
    this.writing = writing;
  }

  add(key: string, row: Row, delayMs: number = this.writing.delayMs): void {
    const earlier = this.pending.get(key);
    if (earlier !== undefined) this.pending.set(key, this.writing.merge(earlier, row));
    else if (this.pending.size < MOST_PENDING) this.pending.set(key, row);
    if (delayMs === 0 && !this.isFailing) this.flush();
    else this.timer ??= setTimeout(() => this.flush(), this.isFailing ? RETRY_MS : delayMs).unref();
  }

  /** Resolves once all that was added so far has been written, or has failed to be. */
  flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.flushing = this.flushing.then(() => this.writePending());
    return this.flushing;
  }

  private async writePending(): Promise<void> {
    const batch = this.pending;
    if (batch.size === 0) return;
    this.pending = new Map();
    // In one order on every node, so that their row locks cannot cross.
    const rows = [...batch.keys()].sort().map((key) => batch.get(key) as Row);
    try {
      await this.parts.store.commit((trx) => this.writing.write(trx, rows));
      this.isFailing = false;
    } catch (error) {
      if (!this.isFailing) this.parts.log.error(error, 'Bookkeeping could not be stored, and will be tried again');
      this.isFailing = true;
      const later = this.pending;
      this.pending = new Map();
      for (const [key, row] of [...batch, ...later]) this.add(key, row);
    }
  }
}
