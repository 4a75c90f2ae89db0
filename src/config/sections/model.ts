import * as z from 'zod';
import { choice, httpUrl, names, scalarText, section } from '../fields.ts';

export const modelKeys = {
  native: section({
    tools: names.default(['*']).describe('What the native brain may call'),
  }).prefault({}),
  model: section({
    provider: choice('openai', 'anthropic').default('openai').describe('`openai` is any compatible endpoint'),
    name: z.string().trim().min(1).describe("The model's name"),
    base_url: httpUrl.optional().describe("The endpoint, if not the provider's own"),
    api_key: scalarText.optional().describe('The key'),
  })
    .optional()
    .describe('The model of the native brain'),
  sandbox: choice('auto', 'required', 'off').default('auto').describe('Whether agents run under OS isolation'),
};
