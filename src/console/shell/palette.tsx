import { Command } from 'cmdk';
import { EyeOff, MessageSquare, SquarePen } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { attempt, useApi } from '../api/queries.ts';
import { threadHref } from '../chat/thread-link.tsx';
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

function Item({ id, action, hint }: { id: string; action: Action; hint?: string }): ReactNode {
  const choose = (): void => {
    close();
    void attempt(action.run);
  };
  return (
    <Command.Item className="menu-item" value={id} onSelect={choose}>
      <action.icon />
      <span className="clip">{action.label}</span>
      {hint && <span className="hint clip">{hint}</span>}
    </Command.Item>
  );
}

export default function Palette(): ReactNode {
  const [typed, setTyped] = useState('');
  const query = useSettled(typed.trim());
  const found = useApi('threads_list', { query, limit: 8 });
  const isCurrent = query === typed.trim() && !found.isPending;
  const threads = isCurrent ? (found.data?.threads ?? []) : [];
  const commands = COMMANDS.filter(({ label }) => label.toLowerCase().includes(typed.trim().toLowerCase()));
  const ids = [...commands.map(({ label }) => label), ...threads.map(({ id }) => id)];
  const [selected, setSelected] = useState('');
  return (
    <Modal label="Command palette" className="palette" onClose={close}>
      <Command
        label="Search threads and commands"
        shouldFilter={false}
        loop
        vimBindings={false}
        value={ids.includes(selected) ? selected : (ids[0] ?? '')}
        onValueChange={setSelected}
      >
        <Command.Input
          placeholder="Search threads and commands"
          maxLength={200}
          value={typed}
          onValueChange={setTyped}
        />
        <Command.List>
          {commands.length > 0 && (
            <Command.Group heading="Commands">
              {commands.map((action) => (
                <Item key={action.label} id={action.label} action={action} />
              ))}
            </Command.Group>
          )}
          {threads.length > 0 && (
            <Command.Group heading="Threads">
              {threads.map(({ id, title, match }) => (
                <Item
                  key={id}
                  id={id}
                  hint={match?.snippet}
                  action={{ label: title, icon: MessageSquare, run: () => navigate(threadHref(id, match?.seq)) }}
                />
              ))}
            </Command.Group>
          )}
        </Command.List>
        {ids.length === 0 && (
          <p className="palette-note muted" role="status">
            {found.error?.message ?? (isCurrent ? 'Nothing matches.' : 'Searching…')}
          </p>
        )}
      </Command>
    </Modal>
  );
}
