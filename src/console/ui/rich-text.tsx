import { lazy, type ReactNode, Suspense } from 'react';

const Markdown = lazy(async () => ({ default: (await import('../markdown/markdown.tsx')).Markdown }));

/** Markdown. It reads as plain text for the moment that its parser takes to load. */
export function RichText({ text }: { text: string }): ReactNode {
  return (
    <Suspense fallback={<p className="prose as-written">{text}</p>}>
      <Markdown text={text} />
    </Suspense>
  );
}
