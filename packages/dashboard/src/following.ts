// Keeps the end of a growing conversation in view, for a reader who was at its end.

import { type RefCallback, useCallback, useLayoutEffect, useRef } from 'react';

/** Clears the tabs at the bottom of a phone. */
const ROOM_BELOW = 80;

function endOf(element: HTMLElement): number {
  return element.getBoundingClientRect().bottom + scrollY;
}

/** Give the result as `ref` to the element that shows `content`. */
export function useFollowing(content: unknown, { startsAtEnd = false } = {}): RefCallback<HTMLElement> {
  const element = useRef<HTMLElement>(null);
  const lastEnd = useRef(startsAtEnd ? 0 : Infinity);
  useLayoutEffect(() => {
    if (!element.current) return;
    const end = endOf(element.current);
    const seenTo = scrollY + innerHeight;
    if (lastEnd.current <= seenTo && end + ROOM_BELOW > seenTo) scrollTo(0, end + ROOM_BELOW - innerHeight);
    lastEnd.current = end;
  }, [content]);

  return useCallback((attached: HTMLElement) => {
    element.current = attached;
    // The reader moves the end too, by opening details or earlier turns.
    const sizes = new ResizeObserver(() => (lastEnd.current = endOf(attached)));
    sizes.observe(attached);
    return () => {
      element.current = null;
      sizes.disconnect();
    };
  }, []);
}
