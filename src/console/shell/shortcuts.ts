import { useEffect } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { Store } from '../store.ts';

export const paletteOpen: Store<boolean> = new Store(false);

export const MODIFIER: string = /Mac|iPhone|iPad/.test(navigator.userAgent) ? '⌘' : 'Ctrl ';

function onKey(event: KeyboardEvent): void {
  if (!event.metaKey && !event.ctrlKey) return;
  const key = event.key.toLowerCase();
  if (key === 'k') paletteOpen.set(!paletteOpen.value);
  else if (key === 'o' && event.shiftKey) navigate('/');
  else return;
  event.preventDefault();
}

export function useShortcuts(): void {
  useEffect(() => {
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}
