import { Brain, ChartColumn, Cpu, Inbox, ListTodo, type LucideIcon, MessagesSquare, Settings } from 'lucide-react';
import type { Place } from '../ui/page.tsx';

export const WORK_TABS: Place[] = [
  { label: 'Goals', href: '/work/goals' },
  { label: 'Schedules', href: '/work/schedules' },
  { label: 'Beads', href: '/work/beads' },
  { label: 'Notes', href: '/work/notes' },
  { label: 'Workflows', href: '/work/workflows' },
  { label: 'Fleet', href: '/work/fleet' },
];

export const SETTINGS_TABS: Place[] = [
  { label: 'Persona', href: '/settings/persona' },
  { label: 'Tools', href: '/settings/tools' },
  { label: 'Callers', href: '/settings/callers' },
];

export const SECTIONS: (Place & { icon: LucideIcon; tabs?: Place[] })[] = [
  { label: 'Inbox', href: '/inbox', icon: Inbox },
  { label: 'Threads', href: '/threads', icon: MessagesSquare },
  { label: 'Work', href: '/work', icon: ListTodo, tabs: WORK_TABS },
  { label: 'Memory', href: '/memory', icon: Brain },
  { label: 'Brains', href: '/brains', icon: Cpu },
  { label: 'Usage', href: '/usage', icon: ChartColumn },
  { label: 'Settings', href: '/settings', icon: Settings, tabs: SETTINGS_TABS },
];
