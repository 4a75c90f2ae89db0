import { closest } from 'fastest-levenshtein';
import * as z from 'zod';

/** An object that refuses unknown keys and names the nearest valid one. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  const explain = (key: string): string =>
    `unknown key "${key}".${known.length > 0 ? ` Did you mean "${closest(key.toLowerCase(), known)}"?` : ''}`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? issue.keys.map(explain).join(' ') : undefined),
  });
}

const tidy = (value: unknown): unknown => (typeof value === 'string' ? value.trim().toLowerCase() : value);

/** One of a few words, in any letter case. */
export function choice<const Words extends readonly [string, ...string[]]>(
  ...words: Words
): z.ZodType<Words[number], Words[number]> {
  return z.preprocess(tidy, z.enum(words)) as z.ZodType<Words[number], Words[number]>;
}

/** Also accepts digits in a string, which is what `${NAME}` yields. */
export function numeric(schema: z.ZodNumber): z.ZodType<number, number> {
  const fromDigits = (value: unknown): unknown =>
    typeof value === 'string' && /^\s*\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
  return z.preprocess(fromDigits, schema) as z.ZodType<number, number>;
}

export const count: z.ZodType<number, number> = numeric(z.int().min(0));
export const positive: z.ZodType<number, number> = numeric(z.int().min(1));

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^\s*(\d+(?:\.\d+)?)\s*([mM][sS]|[smhdSMHD])\s*$/;
const DURATION_HELP = 'expected a duration with its unit, such as 500ms, 90s, 15m, 2h or 30d';

/** Written as `90s`, read as milliseconds. */
export const duration: z.ZodType<number, string> = z
  .string(DURATION_HELP)
  .regex(DURATION, DURATION_HELP)
  .transform((text) => {
    const [, amount, unit = ''] = DURATION.exec(text) ?? [];
    return Math.round(Number(amount) * (UNIT_MS[unit.toLowerCase()] ?? 1));
  });

/** A duration that a timer waits for; Node fires longer timers at once. */
export const timeLimit: z.ZodType<number, string> = duration.refine(
  (ms) => ms > 0 && ms < 2 ** 31,
  'expected a duration above zero and of at most 24d',
);

export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNIT_MS).findLast(([, size]) => ms % size === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}

const RUNTIME_HELP = 'expected "native" or "acp:<agent>", such as acp:claude';

export const runtimeName: z.ZodType<string, string> = z
  .string(RUNTIME_HELP)
  .overwrite((text) =>
    text
      .replace(/\s*:\s*/, ':')
      .trim()
      .toLowerCase(),
  )
  .regex(/^(native|acp:[a-z0-9][a-z0-9._-]*)$/, RUNTIME_HELP);

/** Names of callers and agents become folder names, so they are kept plain. */
export const plainName: z.ZodString = z
  .string()
  .max(64)
  .regex(/^[a-z0-9][a-z0-9._-]*$/, 'expected lower-case letters, digits, ".", "_" or "-"');

export const names: z.ZodType<string[], string[]> = z.array(z.string().trim().min(1));

/** YAML reads an unquoted `8080` or `true` as another type, where commands and headers mean the text. */
export const scalarText: z.ZodType<string, string | number | boolean> = z
  .union([z.string(), z.number(), z.boolean()], 'expected text')
  .transform(String);

export const textMap: z.ZodType<Record<string, string>, Record<string, string | number | boolean>> = z.record(
  z.string(),
  scalarText,
);

export const httpUrl: z.ZodType<string, string> = z.url({
  protocol: /^https?$/,
  error: 'expected an http:// or https:// address',
});
