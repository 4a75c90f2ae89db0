import type * as z from 'zod';
import { choice, section } from '../fields.ts';

const rule = choice('allow', 'ask', 'deny', 'sandboxed');

export const permissions = section({
  read: rule.default('allow').describe('Reading inside the workspace'),
  edit: rule.default('allow').describe('Editing inside the workspace'),
  execute: rule.default('sandboxed').describe('Running commands. `sandboxed` allows inside the sandbox, else asks'),
  fetch: rule.default('ask').describe('Fetching from the web'),
  other: rule.default('ask').describe('Everything else, and any path outside the workspace'),
});

export const permissionOverrides = section({
  read: rule.optional(),
  edit: rule.optional(),
  execute: rule.optional(),
  fetch: rule.optional(),
  other: rule.optional(),
});

export type Permissions = z.output<typeof permissions>;
