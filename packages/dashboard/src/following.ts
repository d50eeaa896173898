// Keeps the end of a growing conversation in view, for a reader who was at its end.

import { type RefCallback, useCallback, useLayoutEffect, useRef } from 'react';

/** Clears the tabs at the bottom of a phone. */
const ROOM_BELOW = 80;

function endOf(element: HTMLElement): number {
  return element.getBoundingClientRect().bottom + scrollY;
}

/** Scrolls on if `lastEnd` is in view and the element's end is not. Gives that end. */
function follow(element: HTMLElement, lastEnd: number): number {
  const end = endOf(element);
  const seenTo = scrollY + innerHeight;
  if (lastEnd <= seenTo && end + ROOM_BELOW > seenTo) scrollTo(0, end + ROOM_BELOW - innerHeight);
  return end;
}

/** Give the result as `ref` to the element that shows `content`. */
export function useFollowing(content: unknown, { startsAtEnd = false } = {}): RefCallback<HTMLElement> {
  const element = useRef<HTMLElement>(null);
  const lastEnd = useRef(startsAtEnd ? 0 : Infinity);
  // Images come after the content that names them. But the reader moves the end too, by opening details or earlier turns.
  const followsSize = useRef(false);
  useLayoutEffect(() => {
    if (!element.current) return;
    lastEnd.current = follow(element.current, lastEnd.current);
    followsSize.current = startsAtEnd;
  }, [content, startsAtEnd]);

  return useCallback((attached: HTMLElement) => {
    element.current = attached;
    const sizes = new ResizeObserver(() => {
      lastEnd.current = followsSize.current ? follow(attached, lastEnd.current) : endOf(attached);
    });
    const leaveToReader = (): void => void (followsSize.current = false);
    sizes.observe(attached);
    attached.addEventListener('click', leaveToReader);
    return () => {
      element.current = null;
      sizes.disconnect();
      attached.removeEventListener('click', leaveToReader);
    };
  }, []);
}
