import { useSyncExternalStore } from 'react';

/** A value that lives outside the component tree. */
export class Store<Value> {
  value: Value;
  private readonly listeners = new Set<() => void>();

  constructor(value: Value) {
    this.value = value;
  }

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };
}

export function useStore<Value>(store: Store<Value>): Value {
  return useSyncExternalStore(store.subscribe, () => store.value);
}

/** Kept across visits, and the same in every tab. */
export function persisted(key: string): Store<string | null> {
  const store = new Store(localStorage.getItem(key));
  store.subscribe(() => (store.value === null ? localStorage.removeItem(key) : localStorage.setItem(key, store.value)));
  addEventListener('storage', (event) => event.key === key && store.set(event.newValue));
  return store;
}
