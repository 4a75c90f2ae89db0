import { MessagesSquare, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { ListedThread } from '../../features/threads/list.ts';
import { usePages } from '../api/queries.ts';
import { Button } from '../ui/button.tsx';
import { Page } from '../ui/page.tsx';
import { SearchBox, useSettled } from '../ui/search-box.tsx';
import { asOptions, Select } from '../ui/select.tsx';
import { Empty, Loaded, MoreButton } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Time } from '../ui/time.tsx';
import { useParam } from '../ui/use-param.ts';
import { SOURCES, SourceIcon, sourceLabel, threadHref } from './thread-link.tsx';
import { ThreadMenu } from './thread-menu.tsx';

const COLUMNS: Column<ListedThread>[] = [
  {
    title: 'Thread',
    kind: 'main',
    cell: ({ id, title, match }) => (
      <>
        <Link href={threadHref(id, match?.seq)}>{title}</Link>
        {match?.snippet && <small>{match.snippet}</small>}
      </>
    ),
  },
  {
    title: 'Source',
    cell: (thread) => (
      <span className="with-icon">
        <SourceIcon thread={thread} /> {sourceLabel(thread.source)}
      </span>
    ),
  },
  { title: 'Caller', cell: ({ owner }) => owner },
  { title: 'Turns', kind: 'number', cell: ({ turnCount }) => turnCount },
  { title: 'Used', cell: ({ activity, updatedAt }) => (activity ? <Status of={activity} /> : <Time at={updatedAt} />) },
  { title: 'Actions', kind: 'actions', cell: (thread) => <ThreadMenu thread={thread} /> },
];

export default function ThreadList(): ReactNode {
  const [typed, setTyped] = useParam('q');
  const [source, setSource] = useParam('source');
  const [parent, setParent] = useParam('parent');
  const query = useSettled(typed);
  const pages = usePages('threads_list', { query, source, parent }, ({ next }) => next && { cursor: next });
  const isFiltered = query || source || parent;
  return (
    <Page title="Threads">
      <div className="toolbar">
        <SearchBox label="Search every message" value={typed} onChange={setTyped} />
        <Select
          label="Source"
          value={source}
          options={{ '': 'Every source', ...asOptions(Object.keys(SOURCES), sourceLabel) }}
          onChange={setSource}
        />
        {parent && (
          <Button icon={X} onClick={() => setParent('')}>
            Started by one thread
          </Button>
        )}
      </div>
      <Loaded query={pages}>
        {(data) => (
          <Table
            label="Threads"
            rows={data.pages.flatMap(({ threads }) => threads)}
            keyOf={({ id }) => id}
            columns={COLUMNS}
            empty={
              <Empty icon={MessagesSquare} title={isFiltered ? 'No thread matches' : 'No threads yet'}>
                Chats, A2A conversations, schedules and fleet runs all appear here.
              </Empty>
            }
          />
        )}
      </Loaded>
      <MoreButton pages={pages} />
    </Page>
  );
}
