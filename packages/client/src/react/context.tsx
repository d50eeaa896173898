import { createContext, type ReactNode, useCallback, useContext, useMemo, useSyncExternalStore } from 'react';
import { type CacheEntry, type DataOf, keyOf, LOADING } from '../cache.js';
import { Hub } from '../hub.js';
import type { Connection, Source } from '../source.js';
import type { Topic } from '../wire.js';

const Context = createContext<Source | undefined>(undefined);

export function HubProvider({ hub, children }: { hub: Hub; children?: ReactNode }): ReactNode {
  return <Context.Provider value={hub}>{children}</Context.Provider>;
}

/** What the provider's hub or fleet has in common with the other kind. */
export function useSource(): Source {
  const source = useContext(Context);
  if (!source) throw new Error('put <HubProvider> or <FleetProvider> around components that use these hooks');
  return source;
}

export function useHub(): Hub {
  const source = useSource();
  if (source instanceof Hub) return source;
  throw new Error('useHub needs a <HubProvider>; useSource works over a fleet too');
}

export function useConnection(): Connection {
  const source = useSource();
  const read = (): Connection => source.connection;
  return useSyncExternalStore(
    useCallback((changed) => source.onConnection(changed), [source]),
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
  const source = useSource();
  const key = topic && keyOf(topic);
  const same = useMemo(() => (key ? (JSON.parse(key) as T) : undefined), [key]);
  const subscribe = useCallback(
    (changed: () => void) => (same ? source.watch(same, changed) : () => {}),
    [source, same],
  );
  return useSyncExternalStore(
    subscribe,
    () => select(same ? source.read(same) : LOADING),
    () => select(LOADING),
  );
}
