import { memo, type ReactNode, useMemo, useRef } from 'react';
import { PlainText } from '../ui/plain-text.tsx';
import { Boundary } from '../ui/states.tsx';
import { Block } from './block.tsx';
import { type Blocks, splitBlocks } from './blocks.ts';

/** Past these, parsing could hold up the page, so the text is shown as it was written. */
const LONGEST_BLOCK = 100_000;
const LONGEST_TEXT = 1_000_000;
const DEEP_NESTING = /^(?:[ \t]*(?:>|[-*+] )){40}|[[*_]{200}/m;

const Piece = memo(function Piece({ text }: { text: string }): ReactNode {
  const plain = <p className="as-written">{text}</p>;
  if (text.length > LONGEST_BLOCK) return plain;
  return (
    <Boundary fallback={plain} resetKey={text}>
      <Block text={text} />
    </Boundary>
  );
});

export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  const earlier = useRef<Blocks>(undefined);
  const pieces = useMemo(() => {
    if (text.length > LONGEST_TEXT || DEEP_NESTING.test(text)) return undefined;
    earlier.current = splitBlocks(text.replaceAll('\r\n', '\n'), earlier.current);
    return earlier.current.pieces;
  }, [text]);
  return (
    <div className="prose">
      {pieces?.map((piece, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: blocks are only ever appended
        <Piece key={index} text={piece} />
      )) ?? <PlainText of={text} />}
    </div>
  );
});
