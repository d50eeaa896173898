// What a search has found, for the list of tasks and that of conversations.

import type { CacheEntry, Found, Hit, TaskState } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { Hourglass, SearchX } from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import { link, taskLink } from '../route';
import { Empty, Loaded, Pager } from '../ui';
import { useFilters } from './filters';

const ID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const LOADING = { stale: true };

/** Searches for what the address says, while `isOn`. A task's id opens that task, whatever the filters are. */
export function useSearch(isOn: boolean, states?: TaskState[]): CacheEntry<Found> {
  const { filters, after } = useFilters();
  const { q, agent, caller, since, until } = filters;
  const found = useCacheEntry(
    isOn ? { kind: 'search', text: q, agent, caller, states, since, until, after } : undefined,
  );
  // It may as well be a context's id, so the search goes on beside this.
  const taskId = q && ID.test(q) ? q.toLowerCase() : undefined;
  const { data: named, error } = useCacheEntry(taskId ? { kind: 'task', taskId } : undefined);
  const target = named && taskLink({ agent: named.agent, taskId: named.id });
  useEffect(() => {
    // In place of the search, which would otherwise send Back forward again.
    if (target) location.replace(target);
  }, [target]);
  return taskId && !error ? LOADING : found;
}

interface Props {
  /** The path of the page. */
  list: string;
  found: CacheEntry<Found>;
  children(hits: Hit[]): ReactNode;
}

export function Results({ list, found, children }: Props): ReactNode {
  const { filters, after } = useFilters();
  return (
    <Loaded entry={found}>
      {({ hits, next, indexing }) => (
        <>
          {indexing && <Indexing />}
          <span className="unseen" role="status">
            {hits.length} found{next && ' on this page'}
          </span>
          {hits.length > 0 && children(hits)}
          {hits.length === 0 && !next && (
            <Empty icon={SearchX} title={`No ${list} match`}>
              {filters.q && 'Every word must occur in what was asked or answered.'}
              <a href={link(list, {})}>Show all {list}</a>
            </Empty>
          )}
          <Pager
            first={after && link(list, { ...filters })}
            next={next ? link(list, { ...filters, after: next }) : undefined}
          />
        </>
      )}
    </Loaded>
  );
}

export function Indexing(): ReactNode {
  return (
    <p className="notice" data-tone="busy" role="status">
      <Hourglass /> The hub is still indexing tasks, so some may be missing here.
    </p>
  );
}
