/** Something changed. Small, and JSON: it goes to `/api/events` and to other nodes. */
export interface BusEvent {
  /** `<area>.<what>`, such as `turn.changed`. */
  type: string;
  /** Only this caller and the operator may see it. */
  owner: string;
  data: Record<string, unknown>;
}

export type BusListener = (event: BusEvent, fromThisNode: boolean) => void;

export class Bus {
  private readonly listeners = new Map<string, Set<BusListener>>();
  private readonly onError: (error: unknown) => void;

  constructor(onError: (error: unknown) => void) {
    this.onError = onError;
  }

  publish(type: string, owner: string, data: Record<string, unknown> = {}): void {
    this.deliver({ type, owner, data }, true);
  }

  deliver(event: BusEvent, fromThisNode: boolean): void {
    for (const type of [event.type, '*']) {
      for (const listener of this.listeners.get(type) ?? []) {
        try {
          listener(event, fromThisNode);
        } catch (error) {
          this.onError(error);
        }
      }
    }
  }

  /** Listens to one type, or to `*`, until the returned function is called. */
  on(type: string, listener: BusListener): () => void {
    const listeners = this.listeners.get(type) ?? new Set();
    this.listeners.set(type, listeners.add(listener));
    return () => void listeners.delete(listener);
  }
}
