'use client';

import {
  createContext,
  type ReactNode,
  useCallback,
  useContext,
  useEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from 'react';
import { type CacheEntry, type DataOf, keyOf, LOADING } from '../cache.js';
import { type FleetOrCreate, FleetSource } from '../fleet-source.js';
import type { Fleet } from '../fleet/fleet.js';
import { Hub } from '../hub.js';
import type { Connection, Source } from '../source.js';
import type { Topic } from '../wire.js';

const Context = createContext<Source | undefined>(undefined);
const IDLE: Connection = { state: 'idle' };

export function HubProvider({ hub, children }: { hub: Hub; children?: ReactNode }): ReactNode {
  return <Context.Provider value={hub}>{children}</Context.Provider>;
}

export interface FleetProviderProps {
  /**
   * A fleet, or a function that creates one. Only the first render's function counts. It is called once a hook needs
   * the fleet, so never on a server, and its fleet is closed when the provider unmounts.
   */
  fleet: FleetOrCreate;
  children?: ReactNode;
}

export function FleetProvider({ fleet, children }: FleetProviderProps): ReactNode {
  const [first] = useState(() => fleet);
  const given = typeof fleet === 'function' && typeof first === 'function' ? first : fleet;
  const source = useMemo(() => new FleetSource(given), [given]);
  const mounted = useRef<FleetSource>(undefined);
  useEffect(() => {
    mounted.current = source;
    return () => {
      mounted.current = undefined;
      // Strict mode mounts again at once, which must not cost the fleet.
      queueMicrotask(() => mounted.current !== source && source.release());
    };
  }, [source]);
  return <Context.Provider value={source}>{children}</Context.Provider>;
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

/** The provider's fleet. Undefined until it has been created, and over a hub. */
export function useFleet(): Fleet | undefined {
  const source = useSource();
  const subscribe = useCallback(
    (changed: () => void) => {
      if (source instanceof FleetSource && source.connection.state === 'idle') source.reconnect();
      return source.onConnection(changed);
    },
    [source],
  );
  return useSyncExternalStore(
    subscribe,
    () => (source instanceof FleetSource ? source.fleet : undefined),
    () => undefined,
  );
}

export function useConnection(): Connection {
  const source = useSource();
  return useSyncExternalStore(
    useCallback((changed) => source.onConnection(changed), [source]),
    () => source.connection,
    () => IDLE,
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
