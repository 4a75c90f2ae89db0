import { type ReactNode, useState } from 'react';
import { Button } from './button.tsx';
import { amount } from './format.ts';

const SHOWN_CHARS = 20_000;

/** A box that scrolls, and so must be reachable by keyboard. */
export function Scrolls({ className, children }: { className: string; children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: keyboard users could not scroll it otherwise
    <div className={`scrolls ${className}`} tabIndex={0}>
      {children}
    </div>
  );
}

/** Output exactly as it was written; any other value as JSON. Megabytes of it are drawn only on request. */
export function PlainText({ of }: { of: unknown }): ReactNode {
  const [whole, setWhole] = useState(false);
  const text = typeof of === 'string' ? of : JSON.stringify(of, null, 2);
  const isCut = !whole && text.length > SHOWN_CHARS;
  return (
    <Scrolls className="plain-text">
      <pre>{isCut ? text.slice(0, SHOWN_CHARS) : text}</pre>
      {isCut && <Button onClick={() => setWhole(true)}>Show all {amount(text.length)} characters</Button>}
    </Scrolls>
  );
}
