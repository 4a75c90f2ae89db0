import type { ReactNode } from 'react';
import { PlainText } from './plain-text.tsx';

/** A call's input by name, with text as it was written rather than escaped as JSON. */
export function Arguments({ of }: { of: unknown }): ReactNode {
  if (typeof of !== 'object' || of === null || Array.isArray(of)) return <PlainText of={of} />;
  return (
    <dl className="arguments">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <PlainText of={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
