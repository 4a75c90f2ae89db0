import { persisted, type Store } from '../store.ts';

/** `light` or `dark`; null follows the system. */
export const theme: Store<string | null> = persisted('whelk.theme');

export function followTheme(): void {
  const apply = (): void => document.documentElement.setAttribute('data-theme', theme.value ?? 'system');
  theme.subscribe(apply);
  apply();
}
