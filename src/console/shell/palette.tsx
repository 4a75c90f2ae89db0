import { EyeOff, MessageSquare, SquarePen } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { attempt, useApi } from '../api/queries.ts';
import { threadHref } from '../chat/thread-link.tsx';
import { useListbox } from '../ui/listbox.tsx';
import type { Action } from '../ui/menu.tsx';
import { Modal } from '../ui/modal.tsx';
import { useSettled } from '../ui/search-box.tsx';
import { PREFERENCES } from './commands.ts';
import { SECTIONS } from './places.ts';
import { paletteOpen } from './shortcuts.ts';

const COMMANDS: Action[] = [
  { label: 'New chat', icon: SquarePen, run: () => navigate('/') },
  { label: 'New incognito chat', icon: EyeOff, run: () => navigate('/?incognito=1') },
  ...SECTIONS.flatMap(({ icon, tabs, ...section }) =>
    (tabs ?? [section]).map(({ label, href }) => ({ label, icon, run: () => navigate(href) })),
  ),
  ...PREFERENCES,
];

const close = (): void => paletteOpen.set(false);

const closing = (run: () => unknown) => (): void => {
  close();
  void attempt(run);
};

export function Palette(): ReactNode {
  const [typed, setTyped] = useState('');
  const query = useSettled(typed.trim());
  const found = useApi('threads_list', { query, limit: 8 });
  const isCurrent = query === typed.trim() && !found.isPending;
  const commands = COMMANDS.filter(({ label }) => label.toLowerCase().includes(typed.trim().toLowerCase()));
  const { list, aria, onKeyDown } = useListbox('Results', 'results', [
    ...commands.map(({ label, icon, run }) => ({ key: label, label, icon, pick: closing(run) })),
    ...((isCurrent && found.data?.threads) || []).map(({ id, title, match }) => ({
      key: id,
      label: title,
      icon: MessageSquare,
      hint: match?.snippet,
      pick: closing(() => navigate(threadHref(id, match?.seq))),
    })),
  ]);
  return (
    <Modal label="Command palette" className="palette" onClose={close}>
      <input
        role="combobox"
        aria-expanded={list !== undefined}
        aria-label="Search threads and commands"
        placeholder="Search threads and commands"
        maxLength={200}
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
        onKeyDown={onKeyDown}
        {...aria}
      />
      {list ?? (
        <p className="palette-note muted" role="status">
          {found.error?.message ?? (isCurrent ? 'Nothing matches.' : 'Searching…')}
        </p>
      )}
    </Modal>
  );
}
