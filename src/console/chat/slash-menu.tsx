import { type KeyboardEvent, type ReactNode, useId, useState } from 'react';
import { useApi } from '../api/queries.ts';

interface SlashMenu {
  menu: ReactNode;
  /** For the text area. */
  aria: { 'aria-controls'?: string; 'aria-activedescendant'?: string };
  /** Returns whether the menu took the key. */
  onKey(event: KeyboardEvent): boolean;
}

/** Offers the slash commands that start with what was typed. */
export function useSlashMenu(text: string, complete: (text: string) => void): SlashMenu {
  const id = useId();
  const [position, setPosition] = useState(0);
  const [dismissed, setDismissed] = useState<string>();
  const typed = text === dismissed ? undefined : /^\/([\w-]*)$/.exec(text)?.[1]?.toLowerCase();
  const all = useApi('commands_list', {}, { enabled: typed !== undefined }).data?.commands ?? [];
  const offered = all.filter(({ name }) => typed !== undefined && name.startsWith(typed));
  const active = offered.at(position % offered.length);
  if (!active) return { menu: null, aria: {}, onKey: () => false };
  const pick = (name: string): void => {
    setPosition(0);
    complete(`/${name} `);
  };
  const keys: Record<string, () => void> = {
    ArrowDown: () => setPosition(position + 1),
    ArrowUp: () => setPosition(position - 1),
    Escape: () => setDismissed(text),
    Tab: () => pick(active.name),
    Enter: () => pick(active.name),
  };
  const menu = (
    <div id={id} className="menu slash-menu" role="listbox" aria-label="Commands">
      {offered.map(({ name, description }) => (
        <div
          key={name}
          id={`${id}-${name}`}
          ref={(element) => void (name === active.name && element?.scrollIntoView({ block: 'nearest' }))}
          className="menu-item"
          role="option"
          tabIndex={-1}
          aria-selected={name === active.name}
          onMouseDown={(event) => {
            event.preventDefault();
            pick(name);
          }}
        >
          /{name} <span className="hint clip">{description}</span>
        </div>
      ))}
    </div>
  );
  return {
    menu,
    aria: { 'aria-controls': id, 'aria-activedescendant': `${id}-${active.name}` },
    onKey({ key }) {
      keys[key]?.();
      return key in keys;
    },
  };
}
