// Routes are in the fragment, so the dashboard works wherever the hub is mounted.

import type { TaskRef } from '@a2ax/client';
import { type Source, useSource } from '@a2ax/client/react';
import { useLayoutEffect, useSyncExternalStore } from 'react';

// React draws after each listener of an event. With one for each component, a view that is being left would see the
// next view's address.
const listeners = new Set<() => void>();
addEventListener('hashchange', () => [...listeners].forEach((changed) => changed()));

function subscribe(changed: () => void): () => void {
  listeners.add(changed);
  return () => void listeners.delete(changed);
}

export function useHash(): string {
  return useSyncExternalStore(subscribe, () => location.hash);
}

export function useRoute(): { path: string[]; query: URLSearchParams } {
  const [path = '', query] = useHash()
    .slice(1)
    .split(/\?(.*)/);
  return { path: path.split('/').filter(Boolean), query: new URLSearchParams(query) };
}

/** Agents' names and tasks' ids need no escaping. */
export function taskLink({ agent, taskId }: TaskRef): string {
  return `#/tasks/${agent}/${taskId}`;
}

/** Names a conversation. Without a caller, it is the viewer's own. */
export interface ConversationRef {
  agent: string;
  contextId: string;
  caller?: string;
  tenant?: string | null;
}

/** A caller may choose any text as a context's id, so it goes in the query. */
export function conversationLink({ agent, contextId, caller, tenant }: ConversationRef, turn?: string): string {
  return link(`conversations/${agent}`, { context: contextId, caller, tenant, turn });
}

/** An approval's id needs no escaping either. */
export function approvalLink(id: string): string {
  return `#/approvals/${id}`;
}

export function link(path: string, query: Record<string, string | null | undefined>): string {
  const given = new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]));
  return given.size ? `#/${path}?${given}` : `#/${path}`;
}

export function go(hash: string): void {
  location.assign(hash);
}

export type List = 'tasks' | 'conversations';

/** Where each list was left, for one sign-in. */
const lastSeen = new WeakMap<Source, Partial<Record<List, { hash: string; top: number }>>>();

/** Notes a list's filters and page for the way back, and returns to the same rows. */
export function useRemembered(list: List): void {
  const source = useSource();
  const hash = useHash();
  useLayoutEffect(() => {
    const left = lastSeen.get(source)?.[list];
    if (left?.hash === hash) scrollTo(0, left.top);
    return () => void lastSeen.set(source, { ...lastSeen.get(source), [list]: { hash, top: scrollY } });
  }, [source, list, hash]);
}

export function useWayBack(list: List): string {
  const source = useSource();
  // A list is left only as the page that follows it appears, so this is read again then.
  const hash = useSyncExternalStore(subscribe, () => lastSeen.get(source)?.[list]?.hash);
  return hash || `#/${list}`;
}
