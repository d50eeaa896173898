import type { TaskRef } from '../task.js';
import type * as a2a from './a2a.js';
import type { Scope } from './core.js';
import type { Snapshot } from './handle.js';
import type * as wasm from './module.js';

export type CacheKey =
  | { kind: 'card'; agent: string }
  | { kind: 'task'; agent: string; taskId: string }
  | { kind: 'artifact'; agent: string; taskId: string; artifactId: string };

interface CacheValues {
  card: a2a.AgentCard;
  /** Its artifacts are entries of their own, and are only named. */
  task: Snapshot;
  artifact: a2a.Artifact;
}

/** All about an entry but its content. */
export interface CacheInfo {
  key: CacheKey;
  /** Changes when the content does. A task's does not change for each chunk; its artifact's does. */
  revision: number;
  ageMs: number;
  stale: boolean;
  bytes: number;
  evicted: boolean;
}

export interface CacheOptions {
  /** Past this, entries that nobody holds go first, then artifacts. 256 MiB. */
  maxBytes?: number;
  /** When a card, or an unfinished task that is not watched, becomes stale. 30,000. */
  staleAfterMs?: number;
  /** How long an entry that nobody holds or reads stays. 300,000. */
  keepUnusedMs?: number;
}

/** A fleet's cards, tasks and artifacts. */
export class FleetCache {
  readonly #scope: Scope;
  readonly #core: wasm.Fleet;

  /** @internal */
  constructor(scope: Scope, core: wasm.Fleet) {
    this.#scope = scope;
    this.#core = core;
  }

  get bytes(): number {
    return this.#scope.now(() => this.#core.cacheBytes());
  }

  entries(): CacheInfo[] {
    return this.#scope.read(() => this.#core.cacheEntries());
  }

  /** A copy of an entry's content. An evicted artifact has none. */
  get<K extends CacheKey>(key: K): CacheValues[K['kind']] | undefined {
    return this.#scope.read<CacheValues[K['kind']] | null>(() => this.#core.cacheGet(JSON.stringify(key))) ?? undefined;
  }

  /** Calls the listener soon, and after each change, invalidation, eviction or removal. It keeps the entry. */
  subscribe(key: CacheKey, listener: (info: CacheInfo | null) => void): () => void {
    return this.#scope.subscribe(() => this.#core.cacheChanges(JSON.stringify(key)), listener);
  }

  /** Marks one entry, or all of an agent's, as stale. The next use or `revalidate` fetches them again. */
  invalidate(which: CacheKey | { kind: 'agent'; agent: string }): void {
    this.#scope.now(() => this.#core.invalidate(JSON.stringify(which)));
  }

  /** Removes the entries that match. A task that has a handle stays, and loses its artifacts. */
  clear(matches: (info: CacheInfo) => boolean = () => true): void {
    const keys = this.entries()
      .filter(matches)
      .map(({ key }) => key);
    this.#scope.now(() => this.#core.clear(JSON.stringify(keys)));
  }

  /** Shows a task with this status until its agent sends one, as while a cancel is on its way. Gives the way back. */
  patch({ agent, taskId }: TaskRef, status: a2a.TaskStatus): () => void {
    const key = JSON.stringify({ kind: 'task', agent, taskId });
    const patch = this.#scope.now(() => this.#core.patch(key, JSON.stringify(status)));
    this.#scope.own(patch);
    return () => this.#scope.now(() => patch.rollback());
  }

  /** Every entry with its age, as JSON text. */
  dehydrate(): string {
    return this.#scope.now(() => this.#core.dehydrate());
  }

  /** Adds the saved entries that this cache lacks. */
  hydrate(saved: string): void {
    this.#scope.now(() => this.#core.hydrate(saved));
  }

  /** Gives `save` what `dehydrate` would, a quarter of a second after each run of changes begins. */
  persist(save: (saved: string) => void): () => void {
    return this.#scope.subscribe(() => this.#core.saves(), save);
  }
}
