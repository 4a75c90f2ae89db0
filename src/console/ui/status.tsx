import type { ReactNode } from 'react';
import { sentence } from './format.ts';

const TONES = {
  good: /^(completed?|done|succeeded|achieved|met|passed|allowed|answered|ready|ok|delivered|merged|kept|healthy|committed)$/,
  busy: /^(running|active|in_progress|starting|busy|verifying)$/,
  warn: /^(waiting|paused|resting|missed|blocked|interrupted|exhausted|stalled|login|partial|reverted|warn)$/,
  bad: /^(fail|failed|denied|error|timeout|timed_out|unmet|broken|conflict|unusable)$/,
};

export type Tone = keyof typeof TONES | 'neutral';

export function toneOf(status: string): Tone {
  return (Object.entries(TONES).find(([, words]) => words.test(status))?.[0] as Tone | undefined) ?? 'neutral';
}

/** Any feature's status word, with a colour that means the same everywhere. */
export function Status({ of, children }: { of: string; children?: ReactNode }): ReactNode {
  return (
    <span className="status" data-tone={toneOf(of)}>
      {children ?? sentence(of)}
    </span>
  );
}
