import { CircleAlert, CircleCheck } from 'lucide-react';
import { type ReactNode, useEffect, useRef } from 'react';
import { Store, useStore } from '../store.ts';

interface Toast {
  id: number;
  text: string;
  tone: 'done' | 'error';
}

const SHOWN_MS = { done: 3000, error: 9000 };
const MOST_SHOWN = 3;

const toasts = new Store<Toast[]>([]);
let lastId = 0;

export function toast(text: string, tone: Toast['tone'] = 'done'): void {
  const id = ++lastId;
  toasts.set([...toasts.value, { id, text, tone }].slice(-MOST_SHOWN));
  setTimeout(() => toasts.set(toasts.value.filter((each) => each.id !== id)), SHOWN_MS[tone]);
}

export function Toasts(): ReactNode {
  const shown = useStore(toasts);
  const box = useRef<HTMLDivElement>(null);
  // Shown anew with each toast, which lifts it above any open dialog.
  useEffect(() => {
    box.current?.hidePopover();
    if (shown.length > 0) box.current?.showPopover();
  }, [shown]);
  return (
    <div ref={box} className="toasts" role="status" popover="manual">
      {shown.map(({ id, text, tone }) => (
        <div key={id} className="toast" data-tone={tone}>
          {tone === 'error' ? <CircleAlert /> : <CircleCheck />}
          {text}
        </div>
      ))}
    </div>
  );
}
