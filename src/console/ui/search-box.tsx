import { Search } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';

const PAUSE_MS = 200;

/** A value once it has stopped changing. */
export function useSettled<Value>(value: Value): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function SearchBox(props: { label: string; value: string; onChange(value: string): void }): ReactNode {
  return (
    <label className="search-box">
      <Search />
      <input
        type="search"
        aria-label={props.label}
        placeholder={props.label}
        maxLength={200}
        value={props.value}
        onChange={(event) => props.onChange(event.target.value)}
      />
    </label>
  );
}
