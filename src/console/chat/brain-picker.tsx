import { ChevronDown, Cpu } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi } from '../api/queries.ts';
import { isAtHand } from '../brains/choices.ts';
import { Picker } from '../ui/menu.tsx';

export function BrainPicker({ value, onChange }: { value: string; onChange(runtime: string): unknown }): ReactNode {
  const list = useApi('brains_list', {}).data;
  const offered = (list?.brains ?? []).filter((brain) => brain.runtime === value || isAtHand(brain));
  const options = [
    { value: 'default', label: 'Default', hint: list?.default },
    ...offered.map(({ runtime, title, resting }) => ({
      value: runtime,
      label: runtime,
      hint: resting ? 'Resting after a failure' : `acp:${title}` === runtime ? undefined : title,
    })),
  ];
  const current = value === 'default' ? (list?.default ?? 'Default') : value;
  const face = (
    <>
      <Cpu /> <span className="clip">{current}</span> <ChevronDown />
    </>
  );
  return (
    <Picker label={`Brain: ${current}`} face={face} align="start" value={value} options={options} onChange={onChange} />
  );
}
