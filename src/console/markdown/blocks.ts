import { Lexer } from 'marked';

/** A document cut at its top-level blocks, so that only the last needs drawing again as text arrives. */
export interface Blocks {
  text: string;
  /** Joined, they are the text. */
  pieces: string[];
}

/** A block that is still arriving can turn out to belong to the one before it, as the item of a list does. */
const UNSETTLED = 2;

function cut(text: string): string[] {
  const starts = [0];
  let position = 0;
  for (const { type, raw } of new Lexer().blockTokens(text)) {
    // The lexer tidies white space in places, so a block is found by its first line.
    const firstLine = raw.trimStart().split('\n', 1)[0] ?? '';
    const found = type === 'space' ? -1 : text.indexOf(firstLine.trimEnd(), position);
    if (found < 0) continue;
    const start = text.lastIndexOf('\n', found) + 1;
    if (position > 0 && start >= position) starts.push(start);
    position = found + raw.trim().length;
  }
  return starts.map((start, index) => text.slice(start, starts[index + 1]));
}

export function splitBlocks(text: string, earlier?: Blocks): Blocks {
  // Link references reach across blocks.
  if (/^ {0,3}\[[^\]\n]{1,200}\]: /m.test(text)) return { text, pieces: [text] };
  const settled = earlier && text.startsWith(earlier.text) ? earlier.pieces.slice(0, -UNSETTLED) : [];
  const length = settled.reduce((sum, piece) => sum + piece.length, 0);
  return { text, pieces: [...settled, ...cut(text.slice(length))] };
}
