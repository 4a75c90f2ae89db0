import { termsOf } from '../search/terms.ts';

const DENIAL = /\b(?:not|no|never|cannot)\b|n['’]t\b|[不没]|ない|ません/i;
const QUESTION = /(?<=^|[.!?,;\n。？])[^.!?,;\n。？]*[?？]/g;
/** Write-back's own word for the speaker. */
const SPEAKER = 'user';

/** A sentence as a set of keywords. "Not" is no keyword, but makes it another claim. */
export interface Claim {
  terms: Set<string>;
  denies: boolean;
}

export function claimOf(sentence: string): Claim {
  return { terms: new Set(termsOf(sentence).filter((term) => term !== SPEAKER)), denies: DENIAL.test(sentence) };
}

export function claimsIn(text: string): Claim[] {
  return text.split(/(?<=[.!?])\s+|[\n。]/).map(claimOf);
}

/**
 * Whether a fact takes something from the user's own words that none of the `familiar` claims holds. One that does
 * not is the model's invention, the persona, or a known fact in other words.
 */
export function isNews(fact: string, said: string, familiar: Claim[]): boolean {
  const { terms, denies } = claimOf(fact);
  const spoken = claimOf(said).terms;
  const borrows = [...terms].some((term) => !spoken.has(term) && familiar.some((claim) => claim.terms.has(term)));
  // A question that a known fact answers states nothing, whatever new words it uses.
  const stated = borrows ? claimOf(said.replace(QUESTION, '')).terms : spoken;
  const grounded = [...terms].filter((term) => stated.has(term));
  const repeats = (claim: Claim): boolean => claim.denies === denies && grounded.every((term) => claim.terms.has(term));
  return grounded.length > 0 && !familiar.some(repeats);
}
