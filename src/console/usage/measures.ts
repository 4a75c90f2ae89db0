import type { UsageTotals } from '../../features/accounts/types.ts';
import type { Spent } from '../../features/budgets/scopes.ts';
import { amount, dollars } from '../ui/format.ts';

export interface Measure {
  label: string;
  /** Null where no brain reported it. */
  of(totals: UsageTotals): number | null;
  format(value: number): string;
}

export const MEASURES: Record<keyof Spent, Measure> = {
  usd: { label: 'Cost', of: ({ costUsd }) => costUsd, format: dollars },
  tokens: {
    label: 'Tokens',
    of: ({ inputTokens, outputTokens }) =>
      inputTokens === null && outputTokens === null ? null : (inputTokens ?? 0) + (outputTokens ?? 0),
    format: amount,
  },
  turns: { label: 'Turns', of: ({ turns }) => turns, format: amount },
};

export function figureOf({ of, format }: Measure, totals: UsageTotals): string {
  const value = of(totals);
  return value === null ? '–' : format(value);
}
