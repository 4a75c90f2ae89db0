import type { LucideIcon } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useEffect, useId, useState } from 'react';

export interface Suggestion {
  key: string;
  label: string;
  icon?: LucideIcon;
  hint?: string;
  pick(): void;
}

export interface Listbox {
  list: ReactNode;
  /** For the field that keeps the focus. */
  aria: { 'aria-controls'?: string; 'aria-activedescendant'?: string };
  /** Takes the arrows and Enter, by preventing their default. */
  onKeyDown(event: KeyboardEvent): void;
  active: Suggestion | undefined;
}

/** Suggestions that are steered from a text field. */
export function useListbox(label: string, className: string, suggestions: Suggestion[]): Listbox {
  const id = useId();
  const [chosen, setChosen] = useState<string>();
  const position = Math.max(
    0,
    suggestions.findIndex(({ key }) => key === chosen),
  );
  const active = suggestions[position];
  const activeId = active && `${id}-${position}`;
  useEffect(
    () => void (activeId && document.getElementById(activeId)?.scrollIntoView({ block: 'nearest' })),
    [activeId],
  );
  const move = (by: number): void => setChosen(suggestions.at((position + by) % suggestions.length)?.key);
  const keys: Record<string, () => void> = {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    Enter: () => active?.pick(),
  };
  const list = active && (
    <div id={id} className={className} role="listbox" aria-label={label} tabIndex={0}>
      {suggestions.map(({ key, label, icon: Icon, hint, pick }, index) => (
        <div
          key={key}
          id={`${id}-${index}`}
          className="menu-item"
          role="option"
          tabIndex={-1}
          aria-selected={index === position}
          onPointerMove={() => setChosen(key)}
          onMouseDown={(event) => {
            event.preventDefault();
            pick();
          }}
        >
          {Icon && <Icon />}
          <span className="clip">{label}</span>
          {hint && <span className="hint clip">{hint}</span>}
        </div>
      ))}
    </div>
  );
  return {
    list,
    active,
    aria: { 'aria-controls': active && id, 'aria-activedescendant': activeId },
    onKeyDown(event) {
      if (!active || !(event.key in keys) || event.nativeEvent.isComposing) return;
      event.preventDefault();
      keys[event.key]?.();
    },
  };
}
