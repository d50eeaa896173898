import { type Cache, notify } from './cache.js';
import { HubError } from './error.js';
import { events } from './events.js';
import { applyPatch } from './patch.js';
import type { Entry, Patch } from './wire.js';

/** Where the one connection to the hub stands. */
export interface Connection {
  /**
   * `idle` while nothing is watched or the page is hidden. `refused` lasts until `reconnect()`, or until
   * other topics are watched: the credential or the request is no good.
   */
  readonly state: 'idle' | 'connecting' | 'live' | 'reconnecting' | 'refused';
  readonly error?: HubError;
}

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;
/** The hub sends something every 15 seconds. */
const SILENCE_MS = 40_000;
/** A topic that loses its last watcher often gets another at once. */
const LINGER_MS = 1000;

/**
 * Keeps one stream open for whatever is watched, and opens another when that changes. Each begins with a
 * snapshot, so nothing depends on the stream before.
 */
export class Feed {
  connection: Connection = { state: 'idle' };
  readonly listeners = new Set<() => void>();
  #keys: string[] = [];
  #stream?: AbortController;
  #retry?: ReturnType<typeof setTimeout>;
  #linger?: ReturnType<typeof setTimeout>;
  #failures = 0;
  #wasLive = false;

  constructor(
    private readonly cache: Cache,
    private readonly request: (body: string, signal: AbortSignal) => Promise<Response>,
    private readonly isPaused: () => boolean,
  ) {}

  /** Waits for the rest of a render's topics, so that they share a request. */
  topicAdded(): void {
    queueMicrotask(() => {
      if (this.#wanted().some((key) => !this.#keys.includes(key))) this.restart();
    });
  }

  topicRemoved(): void {
    clearTimeout(this.#linger);
    const follow = (): void => {
      if (this.#keys.some((key) => !this.#wanted().includes(key))) this.restart();
    };
    // With nothing left, no timer should keep a script alive.
    if (this.#wanted().length === 0) queueMicrotask(follow);
    else this.#linger = setTimeout(follow, LINGER_MS);
  }

  restart(): void {
    clearTimeout(this.#retry);
    this.#stream?.abort();
    this.#keys = this.#wanted();
    if (this.#keys.length === 0) return this.#stop({ state: 'idle' });
    this.cache.keepCurrent(this.#keys);
    if (['idle', 'refused'].includes(this.connection.state)) this.#set({ state: 'connecting' });
    void this.#run(this.#keys, (this.#stream = new AbortController()));
  }

  #wanted(): string[] {
    return this.isPaused() ? [] : this.cache.watched();
  }

  async #run(keys: string[], stream: AbortController): Promise<void> {
    const error = await this.#read(keys, stream.signal).then(
      () => new HubError('the hub ended the feed'),
      (cause: unknown) =>
        cause instanceof HubError ? cause : new HubError('the feed broke off', undefined, { cause }),
    );
    if (stream.signal.aborted) return;
    stream.abort();
    const { status = 500 } = error;
    // Some proxies answer 404 while the hub behind them restarts.
    const mayPass = status >= 500 || status === 408 || status === 429 || (status === 404 && this.#wasLive);
    // Whoever has lost their credential must not go on seeing what it showed.
    if (status === 401 || status === 403) this.cache.clear();
    if (!mayPass) return this.#stop({ state: 'refused', error });
    const wait = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LAST_RETRY_MS);
    this.#retry = setTimeout(() => this.restart(), (wait * (1 + Math.random())) / 2);
    this.#stop({ state: 'reconnecting', error });
  }

  async #read(keys: string[], signal: AbortSignal): Promise<void> {
    const silence = new AbortController();
    const listen = (): ReturnType<typeof setTimeout> => setTimeout(() => silence.abort(), SILENCE_MS);
    let [deadline, entries]: [ReturnType<typeof setTimeout>, Entry<unknown>[]] = [listen(), []];
    try {
      const { body } = await this.request(`{"topics":[${keys.join()}]}`, AbortSignal.any([signal, silence.signal]));
      for await (const event of body ? events(body) : []) {
        if (signal.aborted) return;
        clearTimeout(deadline);
        deadline = listen();
        const before = entries;
        if (event?.[0] === 'snapshot') entries = event[1] as typeof entries;
        if (event?.[0] === 'patch')
          entries = (event[1] as Patch[]).reduce((all, patch) => applyPatch(all, patch) as typeof all, entries);
        if (entries !== before) this.#publish(keys, entries, before);
      }
    } finally {
      clearTimeout(deadline);
    }
  }

  #publish(keys: string[], entries: Entry<unknown>[], before: Entry<unknown>[]): void {
    keys.forEach((key, index) => {
      const entry = entries[index];
      if (!entry || entry === before[index]) return;
      this.cache.write(key, { data: entry.data ?? undefined, error: entry.error ?? undefined, stale: false });
      // Later patches start from the cache's objects, so that what they leave alone stays identical.
      entry.data = this.cache.read(key).data ?? null;
    });
    this.#failures = 0;
    this.#wasLive = true;
    this.#set({ state: 'live' });
  }

  #stop(connection: Connection): void {
    this.cache.keepCurrent([]);
    this.#set(connection);
  }

  #set(next: Connection): void {
    const { state, error } = this.connection;
    if (state === next.state && error?.message === next.error?.message) return;
    this.connection = next;
    [...this.listeners].forEach(notify);
  }
}
