// Routes are in the fragment, so the dashboard works wherever the hub is mounted.

import type { TaskRef } from '@a2ax/client';
import { useSyncExternalStore } from 'react';

function subscribe(changed: () => void): () => void {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

export function useHash(): string {
  return useSyncExternalStore(subscribe, () => location.hash);
}

export function useRoute(): { path: string[]; query: URLSearchParams } {
  const [path = '', query] = useHash().slice(1).split('?');
  return { path: path.split('/').filter(Boolean), query: new URLSearchParams(query) };
}

/** Agents' names and tasks' ids need no escaping. */
export function taskLink({ agent, taskId }: TaskRef): string {
  return `#/tasks/${agent}/${taskId}`;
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
