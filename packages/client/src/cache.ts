import { reuse } from './patch.js';
import type * as wire from './wire.js';

interface Values {
  session: wire.Session;
  agents: wire.Agent[];
  queues: wire.Queue[];
  board: wire.Board;
  search: wire.Found;
  conversations: wire.Conversations;
  conversation: wire.Thread;
  figures: wire.AgentFigures;
  task: wire.Task;
  approval: wire.Task;
  approvals: wire.Approvals;
  audit: wire.Audit;
  timeline: wire.TimelineEntry[];
}

/** The type of a topic's value. */
export type DataOf<T extends wire.Topic> = Values[T['kind']];

/** What is known of a topic. With neither data nor an error, it is loading. */
export interface CacheEntry<T = unknown> {
  readonly data?: T;
  readonly error?: wire.Problem;
  /** Whether the feed is not keeping it current just now. */
  readonly stale: boolean;
}

export const LOADING: CacheEntry<never> = { stale: true };

/** How many topics are remembered after their last watcher has left. */
const UNWATCHED_KEPT = 30;

/** The same for equal topics. It is the topic as JSON. */
export function keyOf(topic: wire.Topic): string {
  return JSON.stringify(topic, Object.keys(topic).sort());
}

/** The topics' values and watchers. Only its source writes it. */
export class Cache {
  readonly #entries = new Map<string, CacheEntry>();
  readonly #watchers = new Map<string, Set<() => void>>();

  read(key: string): CacheEntry {
    return this.#entries.get(key) ?? LOADING;
  }

  keys(): string[] {
    return [...this.#entries.keys()];
  }

  watched(): string[] {
    return [...this.#watchers.keys()];
  }

  isWatched(): boolean {
    return this.#watchers.size > 0;
  }

  watch(key: string, listener: () => void): () => void {
    const watchers = this.#watchers.get(key) ?? new Set();
    const own = (): void => listener();
    this.#watchers.set(key, watchers.add(own));
    return () => {
      if (watchers.delete(own) && watchers.size === 0) this.#watchers.delete(key);
    };
  }

  /** Tells nobody if the entry is equal to the one before. */
  write(key: string, entry: CacheEntry): void {
    const old = this.#entries.get(key);
    const next = reuse(old, entry);
    if (next === old) return;
    this.#entries.set(key, next);
    this.#tell(key);
  }

  #tell(key: string): void {
    for (const listener of [...(this.#watchers.get(key) ?? [])]) notify(listener);
  }

  /** Forgets every value. The topics stay watched. */
  clear(): void {
    const known = this.keys();
    this.#entries.clear();
    for (const key of known) this.#tell(key);
  }

  /** Marks all but these topics as stale, and forgets the oldest that nobody watches. */
  keepCurrent(live: ReadonlySet<string>): void {
    const others = this.keys().filter((key) => !live.has(key));
    for (const key of others) this.write(key, { ...this.read(key), stale: true });
    const unwatched = others.filter((key) => !this.#watchers.has(key));
    for (const key of unwatched.slice(0, -UNWATCHED_KEPT)) this.#entries.delete(key);
  }
}

/** A listener that throws is reported as uncaught, and does not pass for a broken connection. */
export function notify(listener: () => void): void {
  try {
    listener();
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}
