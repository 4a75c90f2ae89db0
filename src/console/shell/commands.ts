import { LogOut, Monitor, Moon, Sun } from 'lucide-react';
import { signOut } from '../api/client.ts';
import type { Action } from '../ui/menu.tsx';
import { theme } from './theme.ts';

export const PREFERENCES: Action[] = [
  { label: 'Light theme', icon: Sun, run: () => theme.set('light') },
  { label: 'Dark theme', icon: Moon, run: () => theme.set('dark') },
  { label: 'System theme', icon: Monitor, run: () => theme.set(null) },
  { label: 'Sign out', icon: LogOut, run: signOut },
];
