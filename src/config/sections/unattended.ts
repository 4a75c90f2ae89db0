import * as z from 'zod';
import { count, numeric, section } from '../fields.ts';

export const budgets = section({
  daily_usd: numeric(z.number().min(0)).optional().describe('US dollars a day'),
  daily_tokens: count.optional().describe('Tokens a day'),
  daily_turns: count.optional().describe('Turns a day'),
});

export const unattendedKeys = {
  budgets: budgets.prefault({}).describe('Daily limits for the whole installation'),
};
