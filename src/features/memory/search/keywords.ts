import type { Entry, Shelf } from './shelf.ts';

const SATURATION = 1.2;
const LENGTH_WEIGHT = 0.4;
/** Added to the count of facts, so that a word in a memory of two or three is not taken for a common one. */
const PRIOR_FACTS = 10;

export interface KeywordHit {
  entry: Entry;
  /** BM25. */
  score: number;
  /** From 0 to 1: how much of the query the fact matches, or of the fact the query, whichever is more. */
  coverage: number;
}

/** Scores every fact that holds one of the terms, and returns the best. */
export function matchKeywords(
  shelves: Shelf[],
  terms: string[],
  { limit, domain }: { limit: number; domain?: string },
): KeywordHit[] {
  const total = (count: (shelf: Shelf) => number): number => shelves.reduce((sum, shelf) => sum + count(shelf), 0);
  const size = total((shelf) => shelf.size);
  const usualLength = total((shelf) => shelf.termCount) / size;
  const weights = new Map<string, number>();
  for (const term of new Set(terms)) {
    const holders = total((shelf) => holdersOf(shelf, term));
    weights.set(term, Math.log((size + PRIOR_FACTS) / Math.max(holders, 1)));
  }
  return shelves
    .flatMap((shelf) => matchShelf(shelf, weights, usualLength, limit, domain))
    .sort((a, b) => b.score - a.score)
    .slice(0, limit);
}

function holdersOf({ postings, entries, size }: Shelf, term: string): number {
  const hasHoles = size < entries.length;
  let count = 0;
  let previous = -1;
  for (const slot of postings.get(term) ?? []) {
    if (slot !== previous && (!hasHoles || entries[slot])) count++;
    previous = slot;
  }
  return count;
}

function matchShelf(
  { entries, postings }: Shelf,
  weights: Map<string, number>,
  usualLength: number,
  limit: number,
  domain: string | undefined,
): KeywordHit[] {
  // Flat arrays and no object per match: a common word may be in most of 100,000 facts.
  const scores = new Float32Array(entries.length);
  const matchedWeight = new Float32Array(entries.length);
  const matchedUses = new Uint16Array(entries.length);
  let queryWeight = 0;
  for (const [term, weight] of weights) {
    queryWeight += weight;
    const slots = postings.get(term) ?? [];
    for (let at = 0, uses = 1; at < slots.length; at += uses) {
      const slot = slots[at] as number;
      for (uses = 1; slots[at + uses] === slot; ) uses++;
      const entry = entries[slot];
      if (!entry || (domain !== undefined && entry.domain !== domain)) continue;
      const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * entry.termCount) / usualLength);
      (scores[slot] as number) += (weight * uses * (SATURATION + 1)) / (uses + damping);
      (matchedWeight[slot] as number) += weight;
      (matchedUses[slot] as number) += uses;
    }
  }
  return bestSlots(scores, limit).map((slot) => {
    const entry = entries[slot] as Entry;
    const ofQuery = (matchedWeight[slot] as number) / queryWeight;
    const ofFact = (matchedUses[slot] as number) / entry.termCount;
    return { entry, score: scores[slot] as number, coverage: Math.max(ofQuery, ofFact) };
  });
}

/** The slots of the highest scores above zero. Of equal ones, the newest. */
function bestSlots(scores: Float32Array, limit: number): number[] {
  const best: number[] = [];
  const trim = (): void => void best.sort((a, b) => (scores[b] as number) - (scores[a] as number)).splice(limit);
  let bar = 0;
  for (let slot = scores.length - 1; slot >= 0; slot--) {
    if ((scores[slot] as number) <= bar || best.push(slot) < 2 * limit) continue;
    trim();
    bar = scores[best.at(-1) as number] as number;
  }
  trim();
  return best;
}
