import type { ReactNode } from 'react';

interface Props {
  label: string;
  value: string;
  /** Labels by value. */
  options: Record<string, string>;
  onChange(value: string): void;
}

export function Options({ of }: { of: Props['options'] }): ReactNode {
  return Object.entries(of).map(([value, text]) => (
    <option key={value} value={value}>
      {text}
    </option>
  ));
}

export function Select({ label, value, options, onChange }: Props): ReactNode {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      <Options of={value in options ? options : { ...options, [value]: value }} />
    </select>
  );
}

export const asOptions = (values: readonly string[], label = (value: string): string => value): Props['options'] =>
  Object.fromEntries(values.map((value) => [value, label(value)]));
