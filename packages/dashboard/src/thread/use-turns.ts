// Follows a conversation's newest turns, and reads earlier ones when they are asked for or linked to.

import type { CacheEntry, Problem, Thread } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { useState } from 'react';
import type { ConversationRef } from '../route';
import { NOTHING_SEEN, type Seen, withEarlier, withNewest } from './seen';

/** How many pages are fetched unasked to reach the turn that a link names. */
const PAGES_SOUGHT = 10;

export interface Turns {
  newest: CacheEntry<Thread>;
  seen: Seen;
  isReadingEarlier: boolean;
  earlierError?: Problem;
  readEarlier(): void;
}

function topicOf({ agent, contextId, caller, tenant }: ConversationRef, before?: string) {
  return { kind: 'conversation', agent, contextId, caller, tenant: tenant ?? undefined, before } as const;
}

export function useTurns(conversation: ConversationRef, soughtId: string | undefined): Turns {
  const [{ seen, lastPage }, set] = useState<{ seen: Seen; lastPage?: Thread }>({ seen: NOTHING_SEEN });
  const [wanted, setWanted] = useState<string | null>(null);
  const newest = useCacheEntry(topicOf(conversation));

  const isSeeking = !!soughtId && seen.pages < PAGES_SOUGHT && !seen.turns.some(({ id }) => id === soughtId);
  const before = isSeeking || wanted === seen.older ? seen.older : null;
  const earlier = useCacheEntry(before ? topicOf(conversation, before) : undefined);

  if (newest.data && newest.data !== lastPage) set({ seen: withNewest(seen, newest.data), lastPage: newest.data });
  else if (earlier.data && !earlier.stale) set({ seen: withEarlier(seen, earlier.data), lastPage });
  return {
    newest,
    seen,
    isReadingEarlier: !!before,
    earlierError: earlier.error,
    readEarlier: () => setWanted(seen.older),
  };
}
