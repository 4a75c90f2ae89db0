import * as z from 'zod';
import { choice, section } from '../fields.ts';

export const memoryKeys = {
  memory: section({
    write_back: z.boolean().default(true).describe('Learn lasting facts from finished turns'),
    recall: z.boolean().default(true).describe('Give each turn the facts that bear on it'),
    embeddings: section({ provider: choice('local', 'openai', 'none').default('local') }).prefault({}),
  }).prefault({}),
};
