import { type ReactNode, useEffect, useState } from 'react';
import { attempt } from '../api/queries.ts';
import { Button } from './button.tsx';
import { RichText } from './rich-text.tsx';
import { toast } from './toast.tsx';

interface Versioned<Version> {
  text: string;
  version: Version;
}

interface Props<Version> {
  label: string;
  saved: Versioned<Version>;
  /** Gets the version that the edit began from, so that the server can refuse to overwrite another's change. */
  save(edit: Versioned<Version>): Promise<{ version: Version }>;
  startsInPreview?: boolean;
}

/** Unsaved edits by label, kept while the reader is elsewhere in the console. */
const unsaved = new Map<string, Versioned<unknown>>();
addEventListener('beforeunload', (event) => unsaved.size > 0 && event.preventDefault());

/** A Markdown document that others may change while it is open. */
export function Editor<Version>({ label, saved, save, startsInPreview = false }: Props<Version>): ReactNode {
  const [edit, setEdit] = useState(unsaved.get(label) as Versioned<Version> | undefined);
  const [previews, setPreviews] = useState(startsInPreview && !edit);
  useEffect(() => void (edit ? unsaved.set(label, edit) : unsaved.delete(label)), [label, edit]);
  const { text, version } = edit ?? saved;
  const isOvertaken = version !== saved.version && text.trim() !== saved.text.trim();
  const store = async (): Promise<void> => {
    if (!edit) return;
    const stored = await save(isOvertaken ? { text, version: saved.version } : edit);
    setEdit((latest) => (latest && latest !== edit ? { ...latest, version: stored.version } : undefined));
    toast('Saved');
  };
  return (
    <div className="stack">
      <div className="row wrap">
        <Button look="quiet" aria-pressed={!previews} onClick={() => setPreviews(false)}>
          Write
        </Button>
        <Button look="quiet" aria-pressed={previews} onClick={() => setPreviews(true)}>
          Preview
        </Button>
        <p className="grow warn" role="status">
          {isOvertaken && 'It was changed elsewhere while you were editing.'}
        </p>
        {edit && <Button onClick={() => setEdit(undefined)}>Discard</Button>}
        <Button look={isOvertaken ? 'danger' : 'primary'} disabled={!edit} onClick={store}>
          {isOvertaken ? 'Overwrite' : 'Save'}
        </Button>
      </div>
      {previews ? (
        <div className="card">{text ? <RichText text={text} /> : <p className="muted">It is empty.</p>}</div>
      ) : (
        <textarea
          className="editor mono"
          aria-label={label}
          rows={20}
          value={text}
          onChange={({ target }) => setEdit({ text: target.value, version })}
          onKeyDown={(event) => {
            if (event.key !== 's' || !(event.metaKey || event.ctrlKey)) return;
            event.preventDefault();
            if (!isOvertaken) void attempt(store);
          }}
        />
      )}
    </div>
  );
}
