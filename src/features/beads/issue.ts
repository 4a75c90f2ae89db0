import * as z from 'zod';

/** Links of these types hold a bead back. The others, such as `related`, only inform. */
export const BLOCKING: readonly string[] = ['blocks', 'parent-child'];
/** `bd` keeps a deleted issue as a tombstone. */
export const DONE: readonly string[] = ['closed', 'tombstone'];

export const beadId = z.string().trim().min(1).max(200);

const PRIORITY_HELP = 'expected 0 (most urgent) to 4';

/** Also takes `"1"` and `"P1"`, as people and models write it. */
export const priority = z.preprocess(
  (value: unknown) =>
    typeof value === 'string' && /^\s*p?\d\s*$/i.test(value) ? Number(value.replace(/p/i, '')) : value,
  z.int(PRIORITY_HELP).min(0, PRIORITY_HELP).max(4, PRIORITY_HELP),
) as z.ZodType<number, number>;

export const word = z.string().trim().toLowerCase().min(1).max(50);

/** Kept as written, so that an export repeats it to the nanosecond. */
export const timestamp = z
  .string()
  .refine(
    (text) => /^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(Date.parse(text)),
    'expected a date or time such as 2030-01-31T09:00:00Z',
  );

/** One line of `bd export`, which is also how a bead is stored. Fields that Whelk does not know are kept. */
export const issueSchema = z.looseObject({
  id: beadId,
  title: z.string().min(1),
  description: z.string().nullish(),
  status: word.default('open'),
  priority: priority.default(2),
  issue_type: word.default('task'),
  assignee: z.string().nullish(),
  labels: z.array(z.string()).nullish(),
  comments: z
    .array(
      z.looseObject({ author: z.string().nullish(), text: z.string().nullish(), created_at: z.string().nullish() }),
    )
    .nullish(),
  dependencies: z
    .array(z.looseObject({ issue_id: beadId.optional(), depends_on_id: beadId, type: word.default('blocks') }))
    .nullish(),
  close_reason: z.string().nullish(),
  defer_until: timestamp.nullish(),
  created_at: timestamp.nullish(),
  updated_at: timestamp.nullish(),
  closed_at: timestamp.nullish(),
});

export type Issue = z.output<typeof issueSchema>;

export const timeOf = (written: string | null | undefined): number => (written ? Date.parse(written) : 0);
export const timeNow = (): string => new Date().toISOString();
