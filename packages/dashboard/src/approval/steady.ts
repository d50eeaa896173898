// A card that has just appeared or moved must not take a click that was meant for the one before.

import { type RefObject, useLayoutEffect, useState } from 'react';
import { flushSync } from 'react-dom';

/** Longer than a person takes to notice a change and hold back a click. */
const SETTLE_MS = 1000;

/** Whether the element has stayed in its place for a while. The user's own scrolling does not count. */
export function useSteady(element: RefObject<HTMLElement | null>): boolean {
  const [isSteady, setSteady] = useState(false);
  useLayoutEffect(() => {
    const top = (): number => Math.round(element.current?.getBoundingClientRect().top ?? 0);
    const settle = (): ReturnType<typeof setTimeout> => setTimeout(() => setSteady(true), SETTLE_MS);
    let lastTop = top();
    let timer = settle();

    const remember = (): void => void (lastTop = top());
    const changes = new MutationObserver(() => {
      if (top() === lastTop) return;
      remember();
      clearTimeout(timer);
      timer = settle();
      // At once, because a click may already be waiting.
      flushSync(() => setSteady(false));
    });
    changes.observe(document.body, { childList: true, subtree: true });
    addEventListener('scroll', remember);
    addEventListener('resize', remember);
    return () => {
      clearTimeout(timer);
      changes.disconnect();
      removeEventListener('scroll', remember);
      removeEventListener('resize', remember);
    };
  }, [element]);
  return isSteady;
}
