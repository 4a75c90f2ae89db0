import { parsePatch, type StructuredPatch, type StructuredPatchHunk, structuredPatch } from 'diff';
import { type ReactNode, useMemo, useState } from 'react';
import { Button } from './button.tsx';
import { Fold } from './fold.tsx';
import { PlainText, Scrolls } from './plain-text.tsx';

const SHOWN_LINES = 500;
const COMPARE_MS = 200;

interface Line {
  kind: 'added' | 'removed' | 'same' | 'gap';
  number?: number;
  text: string;
}

function linesOf(hunks: StructuredPatchHunk[]): Line[] {
  return hunks.flatMap(({ oldStart, newStart, lines }, index) => {
    let [before, after] = [oldStart, newStart];
    const rows = lines
      .filter((text) => !text.startsWith('\\'))
      .map((text): Line => {
        if (text.startsWith('+')) return { kind: 'added', number: after++, text };
        if (text.startsWith('-')) return { kind: 'removed', number: before++, text };
        before++;
        return { kind: 'same', number: after++, text };
      });
    return index === 0 ? rows : [{ kind: 'gap', text: '⋯' }, ...rows];
  });
}

function FileDiff({ path, hunks, open }: { path: string; hunks: StructuredPatchHunk[]; open: boolean }): ReactNode {
  const [whole, setWhole] = useState(false);
  const lines = useMemo(() => linesOf(hunks), [hunks]);
  const count = (kind: Line['kind']): number => lines.filter((line) => line.kind === kind).length;
  const summary = (
    <>
      <code className="clip">{path}</code>
      <span className="good">+{count('added')}</span>
      <span className="bad">−{count('removed')}</span>
    </>
  );
  return (
    <Fold className="diff" summary={summary} open={open}>
      <Scrolls className="diff-lines">
        {lines.slice(0, whole ? undefined : SHOWN_LINES).map(({ kind, number, text }, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: the lines of a diff never move
          <div key={index} className={kind} data-number={number}>
            {text}
          </div>
        ))}
        {lines.length === 0 && <div className="gap">No lines changed: it is binary, empty or only moved.</div>}
        {!whole && lines.length > SHOWN_LINES && (
          <Button onClick={() => setWhole(true)}>Show all {lines.length} lines</Button>
        )}
      </Scrolls>
    </Fold>
  );
}

export function Edit({ path, before, after }: { path: string; before: string | null; after: string }): ReactNode {
  const patch = useMemo(
    () => structuredPatch(path, path, before ?? '', after, '', '', { context: 3, timeout: COMPARE_MS }),
    [path, before, after],
  );
  return patch ? <FileDiff path={path} hunks={patch.hunks} open /> : <PlainText of={after} />;
}

function filesOf(text: string): StructuredPatch[] | undefined {
  try {
    return parsePatch(text);
  } catch {
    // A patch that was cut short can end inside a hunk.
    return undefined;
  }
}

/** A unified diff of any number of files. */
export function Patch({ text }: { text: string }): ReactNode {
  const files = useMemo(() => filesOf(text), [text]);
  if (!files) return <PlainText of={text} />;
  return files.map(({ oldFileName, newFileName, hunks }) => {
    const path = (newFileName === '/dev/null' ? oldFileName : newFileName)?.replace(/^[ab]\//, '') ?? '';
    return <FileDiff key={path} path={path} hunks={hunks} open={files.length <= 8} />;
  });
}
