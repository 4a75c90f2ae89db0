import type { ReactNode } from 'react';
import { Store, useStore } from '../store.ts';
import { dateAndTime, fromNow } from './format.ts';

const ticks = new Store(0);
setInterval(() => ticks.set(ticks.value + 1), 30_000);

/** A time as its distance from now, kept current. */
export function Time({ at }: { at: number | string | null | undefined }): ReactNode {
  useStore(ticks);
  const date = new Date(at ?? Number.NaN);
  if (Number.isNaN(date.getTime())) return <span className="muted">–</span>;
  return (
    <time dateTime={date.toISOString()} title={dateAndTime(date.getTime())}>
      {fromNow(date.getTime(), Date.now())}
    </time>
  );
}
