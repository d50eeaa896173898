import { createContext, type ReactNode, useCallback, useContext, useMemo, useSyncExternalStore } from 'react';
import { type CacheEntry, type DataOf, keyOf, LOADING } from '../cache.js';
import type { Connection } from '../feed.js';
import type { Hub } from '../hub.js';
import type { Topic } from '../wire.js';

const Context = createContext<Hub | undefined>(undefined);

export function HubProvider({ hub, children }: { hub: Hub; children?: ReactNode }): ReactNode {
  return <Context.Provider value={hub}>{children}</Context.Provider>;
}

export function useHub(): Hub {
  const hub = useContext(Context);
  if (!hub) throw new Error('put <HubProvider hub={createHub(…)}> around components that use these hooks');
  return hub;
}

export function useConnection(): Connection {
  const hub = useHub();
  const read = (): Connection => hub.connection;
  return useSyncExternalStore(
    useCallback((changed) => hub.onConnection(changed), [hub]),
    read,
    read,
  );
}

/** Any topic, with its error and whether it is current. */
export function useCacheEntry<T extends Topic>(topic: T | undefined): CacheEntry<DataOf<T>> {
  return useSelection(topic, (entry) => entry);
}

/** Renders only when what `select` picks changes. It must pick a part of the entry, not build one. */
export function useSelection<T extends Topic, S>(topic: T | undefined, select: (entry: CacheEntry<DataOf<T>>) => S): S {
  const hub = useHub();
  const key = topic && keyOf(topic);
  const same = useMemo(() => (key ? (JSON.parse(key) as T) : undefined), [key]);
  const subscribe = useCallback((changed: () => void) => (same ? hub.watch(same, changed) : () => {}), [hub, same]);
  return useSyncExternalStore(
    subscribe,
    () => select(same ? hub.read(same) : LOADING),
    () => select(LOADING),
  );
}
