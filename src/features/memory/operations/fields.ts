import * as z from 'zod';

export const LONGEST_CONTENT = 100_000;

export const factId = z.string().trim().min(1).max(64);
export const content = z.string().trim().min(1).max(LONGEST_CONTENT);

/** Models fill optional fields with an empty string or null. */
const optionalText = (longest: number, lowerCase = false) =>
  z.preprocess(
    (value: string | undefined) => (value === null || value === '' ? undefined : value),
    z
      .string()
      .trim()
      .max(longest)
      .overwrite((text) => (lowerCase ? text.toLowerCase() : text))
      .optional(),
  );

export const domain = optionalText(100, true);
export const heading = optionalText(1000);
export const source = optionalText(2000);
export const optionalId = optionalText(64);
