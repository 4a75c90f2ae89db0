import * as z from 'zod';
import { plainName } from '../../../config/fields.ts';
import { OPERATOR } from '../../../config/schema.ts';
import { ORIGINS } from '../fact.ts';
import * as field from './fields.ts';

const id = z.string().regex(/^[\w-]{1,64}$/, 'expected an id of letters, digits, "_" or "-"');
const note = z.string().max(256).nullish();
const LAST_DATE = Date.UTC(9999, 0);

/** A line of an export. Only `content` is required, so that a list from elsewhere is easy to write. */
export const exportedFact = z.object({
  id: id.optional(),
  owner: plainName.default(OPERATOR),
  content: field.content,
  heading: field.heading,
  domain: field.domain,
  source: field.source,
  position: z.int().optional(),
  origin: z.enum(ORIGINS).default('import'),
  threadId: note,
  turnId: note,
  runtime: note,
  shared: z.boolean().default(false),
  supersededBy: id.nullish(),
  createdAt: z.int().min(0).max(LAST_DATE).optional(),
});
