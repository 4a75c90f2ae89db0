import { expect, test } from 'vitest';
import { drill } from './drill.ts';

const isLong = process.env.WHELK_DRILL === 'long';
const seed = Number(process.env.WHELK_DRILL_SEED ?? 1);
const size = isLong ? { turns: 1000, threads: 50, pace: 25 } : { turns: 96, threads: 6, pace: 13 };

test(`the crash drill: ${size.turns} turns over ${size.threads} threads, seed ${seed}`, {
  timeout: isLong ? 1_800_000 : 240_000,
}, async () => {
  const result = await drill({ ...size, seed });
  if (isLong) console.log(result);
  expect(result.serverKills).toBeGreaterThan(0);
  expect(result.endings.completed).toBeGreaterThan(size.turns / 5);
  expect(['completed', 'interrupted', 'crash', 'displaced', 'unusable']).toEqual(
    expect.arrayContaining(Object.keys(result.endings)),
  );
});
