import type { ReactNode } from 'react';

export interface Column<Row> {
  title: string;
  cell(row: Row): ReactNode;
  /** `main` takes the spare width; `text` may wrap; `actions` has no visible heading. */
  kind?: 'main' | 'text' | 'number' | 'actions';
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  keyOf(row: Row): string | number;
  columns: Column<Row>[];
  empty?: ReactNode;
}

/** On a phone each row becomes a card, which is why cells carry their column's title. */
export function Table<Row>({ label, rows, keyOf, columns, empty }: Props<Row>): ReactNode {
  if (rows.length === 0) return empty;
  return (
    <table className="table" aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th key={title} scope="col" className={kind}>
              <span className={kind === 'actions' ? 'visually-hidden' : ''}>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {columns.map(({ title, cell, kind }) => (
              <td key={title} className={kind} data-title={title}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Labelled values. Those that are missing are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(of)
        .filter(([, value]) => value || value === 0)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
