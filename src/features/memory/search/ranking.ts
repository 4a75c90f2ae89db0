import type { KeywordHit } from './keywords.ts';
import type { Entry } from './shelf.ts';

/** How many hits each kind of search brings to the ranking. */
export const CANDIDATES = { keyword: 100, vector: 50 };

const VECTOR_WEIGHT = 0.4;
/** A hit lends these shares of its score to its neighbours: an answer often follows the words of its question. */
const LENT: [offset: number, share: number][] = [
  [1, 0.4],
  [-1, 0.2],
  [2, 0.2],
  [-2, 0.2],
];
/** Similarities that all lie closer together than this say little, and are not stretched to the full range. */
const LEAST_SPREAD = 0.1;

export interface VectorHit {
  entry: Entry;
  similarity: number;
}

export interface Ranked {
  entry: Entry;
  /** Comparable within one search only. */
  score: number;
  coverage: number;
  similarity: number;
}

/** Fuses the hits of both searches, each given best first, and returns each text once, best first. */
export function rank(keywordHits: KeywordHit[], vectorHits: VectorHit[]): Ranked[] {
  const ranked = new Map<Entry, Ranked>();
  const credit = (entry: Entry, score: number): Ranked => {
    const hit = ranked.get(entry) ?? { entry, score: 0, coverage: 0, similarity: 0 };
    hit.score += score;
    ranked.set(entry, hit);
    return hit;
  };

  const bestScore = keywordHits[0]?.score ?? 1;
  for (const { entry, score, coverage } of keywordHits) credit(entry, score / bestScore).coverage = coverage;

  // Each model has its own range of similarities, so they count by their lead over the last hit.
  const last = vectorHits.at(-1)?.similarity ?? 0;
  const spread = Math.max((vectorHits[0]?.similarity ?? 0) - last, LEAST_SPREAD);
  for (const { entry, similarity } of vectorHits) {
    credit(entry, (VECTOR_WEIGHT * (similarity - last)) / spread).similarity = similarity;
  }

  for (const { entry, score } of [...ranked.values()].map((hit) => ({ ...hit }))) {
    for (const [offset, share] of LENT) {
      const neighbour = entry.shelf.neighbour(entry, offset);
      if (neighbour && neighbour.domain === entry.domain) credit(neighbour, score * share);
    }
  }

  const seen = new Set<string>();
  return [...ranked.values()]
    .sort((a, b) => b.score - a.score || b.entry.seq - a.entry.seq)
    .filter(({ entry }) => !seen.has(entry.fingerprint) && seen.add(entry.fingerprint));
}
