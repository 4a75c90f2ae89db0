import { ArrowDown } from 'lucide-react';
import { type ReactNode, type Ref, useImperativeHandle, useLayoutEffect, useRef, useState } from 'react';
import { Button } from '../ui/button.tsx';

const NEAR_PX = 40;

export interface ScrollerHandle {
  toEnd(): void;
}

interface Props {
  ref: Ref<ScrollerHandle>;
  /** The id of the element to open at, in place of the end. */
  target?: string;
  /** Changes when content is added above. */
  firstKey: unknown;
  onNearTop(): void;
  children: ReactNode;
}

/** Follows growing content until the reader scrolls up or opens something, and holds their place from then on. */
export function Scroller({ ref, target, firstKey, onNearTop, children }: Props): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const place = useRef({ follows: !target, top: 0, fromEnd: 0, target });
  const [isAway, setIsAway] = useState(false);

  const measure = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = box.current as HTMLDivElement;
    Object.assign(place.current, { top: scrollTop, fromEnd: scrollHeight - scrollTop });
    const gap = scrollHeight - scrollTop - clientHeight;
    if (gap <= 1 && !place.current.target) place.current.follows = true;
    setIsAway(!place.current.follows && gap > 4 * NEAR_PX);
  };
  const settle = (): void => {
    const { follows, target } = place.current;
    if (follows) box.current?.scrollTo({ top: box.current.scrollHeight });
    else if (target) document.getElementById(target)?.scrollIntoView();
    if (box.current) measure();
  };
  const toEnd = (): void => {
    Object.assign(place.current, { follows: true, target: undefined });
    settle();
  };
  const onScroll = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = box.current as HTMLDivElement;
    const gap = scrollHeight - scrollTop - clientHeight;
    const moved = scrollTop - place.current.top;
    if (moved < 0 && gap > 1) place.current.follows = false;
    if (moved > 0 && gap < NEAR_PX) place.current.follows = true;
    if (moved !== 0) place.current.target = undefined;
    if (moved < 0 && scrollTop < clientHeight) onNearTop();
    measure();
  };

  useImperativeHandle(ref, () => ({ toEnd }));
  // biome-ignore lint/correctness/useExhaustiveDependencies: it reads only refs
  useLayoutEffect(() => {
    const observer = new ResizeObserver(settle);
    for (const element of [box.current, box.current?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it runs when content was added above
  useLayoutEffect(() => {
    if (place.current.fromEnd) box.current?.scrollTo({ top: box.current.scrollHeight - place.current.fromEnd });
    settle();
  }, [firstKey]);

  return (
    <div className="scroller">
      <div
        ref={box}
        className="scrolls"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: keyboard users could not scroll it otherwise
        tabIndex={0}
        onScroll={onScroll}
        onClickCapture={({ target: clicked }) => {
          if ((clicked as Element).closest('.fold-summary'))
            Object.assign(place.current, { follows: false, target: undefined });
        }}
      >
        <div className="transcript">{children}</div>
      </div>
      {isAway && <Button className="to-end" look="plain" icon={ArrowDown} label="Go to the end" onClick={toEnd} />}
    </div>
  );
}
