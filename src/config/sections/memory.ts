import * as z from 'zod';
import { choice, httpUrl, numeric, positive, scalarText, section, timeLimit } from '../fields.ts';

const embeddings = section({
  provider: choice('local', 'openai', 'none')
    .default('local')
    .describe('`local` is the bundled English model, `openai` any compatible endpoint, and `none` keywords alone'),
  model: z.string().trim().min(1).default('text-embedding-3-small').describe("The endpoint's embedding model"),
  base_url: httpUrl.default('https://api.openai.com/v1').describe('The endpoint, up to `/embeddings`'),
  api_key: scalarText.optional().describe("The endpoint's key"),
  min_similarity: numeric(z.number().min(0).max(1))
    .default(0.35)
    .describe('The cosine similarity at which a fact is recalled for its meaning alone'),
  wait: timeLimit.prefault('300ms').describe('How long a turn waits for vector search before it goes on with keywords'),
});

export const memoryKeys = {
  memory: section({
    write_back: z.boolean().default(true).describe('Learn lasting facts from finished turns'),
    quiet: timeLimit.prefault('6s').describe('How long a thread is quiet before its turns are learned from'),
    recall: z.boolean().default(true).describe('Give each turn the facts that bear on it'),
    recall_tokens: positive.default(800).describe('The most that recalled facts add to a turn'),
    embeddings: embeddings.prefault({}).describe('How facts are found by meaning'),
  }).prefault({}),
};

export type EmbeddingsConfig = z.output<typeof embeddings>;
