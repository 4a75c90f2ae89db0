import { History, NotebookPen, Trash2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { change, useApi } from '../api/queries.ts';
import { ask } from '../ui/ask.tsx';
import { Button } from '../ui/button.tsx';
import { Editor } from '../ui/editor.tsx';
import { dateAndTime } from '../ui/format.ts';
import { Sheet } from '../ui/modal.tsx';
import { PlainText } from '../ui/plain-text.tsx';
import { Select } from '../ui/select.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import { useParam } from '../ui/use-param.ts';
import { WorkPage } from './work-page.tsx';

function Versions({ tab, latest, onClose }: { tab: string; latest: number; onClose(): void }): ReactNode {
  const [version, setVersion] = useState(latest);
  const restore = (): Promise<void> => change('notes_revert', { tab, version }).then(onClose);
  return (
    <Sheet label={`History of ${tab}`} onClose={onClose}>
      <Loaded query={useApi('notes_history', { tab, version }, { keepPrevious: true })}>
        {({ versions, content }) => (
          <>
            <div className="row">
              <Select
                label="Version"
                value={String(version)}
                options={Object.fromEntries(
                  versions.map((each) => [
                    each.version,
                    `${each.version}: ${dateAndTime(each.created_at)}, by ${each.author}`,
                  ]),
                )}
                onChange={(picked) => setVersion(Number(picked))}
              />
              <Button disabled={version === latest} onClick={restore}>
                Restore
              </Button>
            </div>
            <PlainText of={content} />
          </>
        )}
      </Loaded>
    </Sheet>
  );
}

function Note({ tab }: { tab: string }): ReactNode {
  const [showsHistory, setShowsHistory] = useState(false);
  const remove = (): void =>
    ask({
      title: `Delete ${tab}?`,
      body: 'Its history goes with it.',
      action: 'Delete',
      danger: true,
      run: () => change('notes_delete', { tab }),
    });
  return (
    <Loaded query={useApi('notes_read', { tab })}>
      {({ tabs: [note] }) =>
        note && (
          <div className="stack">
            <Editor
              label={`Notes: ${tab}`}
              saved={{ text: note.content, version: note.version }}
              save={({ text, version }) => change('notes_write', { tab, content: text, mode: 'replace', version })}
              startsInPreview={note.content !== ''}
            />
            <div className="row wrap">
              <small className="grow">
                Changed <Time at={note.updated_at} />
              </small>
              <Button icon={History} look="quiet" onClick={() => setShowsHistory(true)}>
                History
              </Button>
              <Button icon={Trash2} look="quiet" onClick={remove}>
                Delete
              </Button>
            </div>
            {showsHistory && <Versions tab={tab} latest={note.version} onClose={() => setShowsHistory(false)} />}
          </div>
        )
      }
    </Loaded>
  );
}

export default function Notes(): ReactNode {
  const [chosen, choose] = useParam('tab');
  const add = (): void =>
    ask({
      title: 'Add a tab',
      fields: { tab: { label: 'Name' } },
      action: 'Add',
      run: async ({ tab }) => choose((await change('notes_write', { tab, content: '' })).tab),
    });
  return (
    <WorkPage add={{ label: 'Add a tab', run: add }}>
      <Loaded query={useApi('notes_list', {})}>
        {({ tabs }) => {
          const current = tabs.find(({ tab }) => tab === chosen) ?? tabs[0];
          if (!current) {
            return (
              <Empty icon={NotebookPen} title="No notes yet">
                Notes are Markdown pages that you and the agent both write in.
              </Empty>
            );
          }
          return (
            <div className="notes">
              <nav className="links" aria-label="Tabs">
                {tabs.map(({ tab }) => (
                  <button
                    key={tab}
                    type="button"
                    aria-current={tab === current.tab || undefined}
                    onClick={() => choose(tab)}
                  >
                    <span className="clip">{tab}</span>
                  </button>
                ))}
              </nav>
              <Note key={current.tab} tab={current.tab} />
            </div>
          );
        }}
      </Loaded>
    </WorkPage>
  );
}
