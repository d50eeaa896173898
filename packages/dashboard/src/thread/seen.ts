// The turns of a conversation that a page has been given. The hub's newest page slides on, and a reader's turn must stay.

import type { Task, TaskSummary, Thread } from '@a2ax/client';

/** A summary stands for a turn that is too large. */
export type Turn = Task | TaskSummary;

export interface Seen {
  /** Oldest first, without gaps. */
  turns: Turn[];
  /** The `before` of the page that comes before them all. */
  older: string | null;
  /** How many pages they were read from. */
  pages: number;
}

export const NOTHING_SEEN: Seen = { turns: [], older: null, pages: 0 };

export function turnsOf({ turns, omitted }: Thread): Turn[] {
  return [...turns, ...omitted];
}

/** Of two with one id, the later counts. Ids sort by time. */
function merged(...turns: Turn[]): Turn[] {
  const byId = new Map(turns.map((turn) => [turn.id, turn]));
  return [...byId.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** Starts anew if the page is the whole conversation, or if turns may have been missed, as in a hidden tab. */
export function withNewest(seen: Seen, page: Thread): Seen {
  const fresh = turnsOf(page);
  const overlaps = fresh.some(({ id }) => seen.turns.some((turn) => turn.id === id));
  if (!page.older || !overlaps) return { turns: merged(...fresh), older: page.older, pages: 1 };
  return { ...seen, turns: merged(...seen.turns, ...fresh) };
}

export function withEarlier(seen: Seen, page: Thread): Seen {
  return { turns: merged(...turnsOf(page), ...seen.turns), older: page.older, pages: seen.pages + 1 };
}
