// One stream from the hub, for some topics.

import type { Cache } from './cache.js';
import { HubError } from './error.js';
import { events } from './events.js';
import { applyPatch } from './patch.js';
import type { Connection } from './source.js';
import type { Entry, Patch } from './wire.js';

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;
/** The hub sends something every 15 seconds. */
const SILENCE_MS = 40_000;

/** Whoever shares the topics out among the feeds. */
export interface FeedOwner {
  request(body: string, signal: AbortSignal): Promise<Response>;
  /** The feed has had its snapshot, or has failed. */
  settled(): void;
  /** The feed's other tasks are too large for the hub to add these. */
  crowdedOut(feed: Feed, keys: string[]): void;
  /** The hub takes no feed that has one of these topics. */
  invalid(errors: Map<string, HubError>): void;
}

/** Each stream begins with a snapshot, so nothing depends on the stream before. */
export class Feed {
  connection: Connection = { state: 'idle' };
  keys: string[] = [];
  /** Whether it has asked for a stream, and has neither its snapshot nor an error yet. */
  isOpening = false;
  /** Whether the hub has had no room for a further task. */
  isFull = false;
  #stream?: AbortController;
  #retry?: ReturnType<typeof setTimeout>;
  #failures = 0;
  #wasLive = false;

  constructor(
    private readonly cache: Cache,
    private readonly owner: FeedOwner,
  ) {}

  /** Replaces the stream with one for these topics. */
  follow(keys: string[]): void {
    this.stop();
    this.keys = keys;
    if (keys.length === 0) {
      this.connection = { state: 'idle' };
      return;
    }
    if (['idle', 'refused'].includes(this.connection.state)) this.connection = { state: 'connecting' };
    this.isOpening = true;
    this.#stream = new AbortController();
    void this.#run(keys, this.#stream);
  }

  stop(): void {
    clearTimeout(this.#retry);
    this.#stream?.abort();
    this.isOpening = false;
  }

  async #run(keys: string[], stream: AbortController): Promise<void> {
    const error = await this.#read(keys, stream.signal).then(
      () => new HubError('the hub ended the feed'),
      (cause: unknown) =>
        cause instanceof HubError ? cause : new HubError('the feed broke off', undefined, { cause }),
    );
    const invalid = blamesATopic(error) ? await this.#findInvalid(keys, error, stream.signal) : [];
    if (stream.signal.aborted) return;
    this.stop();
    if (invalid.length > 0) return this.owner.invalid(new Map(invalid));

    const { status = 500 } = error;
    // Some proxies answer 404 while the hub behind them restarts.
    const mayPass = status >= 500 || status === 408 || status === 429 || (status === 404 && this.#wasLive);
    // If no topic could be blamed, the search for it was cut short.
    if (mayPass || blamesATopic(error)) {
      const wait = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LAST_RETRY_MS);
      this.#retry = setTimeout(() => this.follow(keys), (wait * (1 + Math.random())) / 2);
      this.connection = { state: 'reconnecting', error };
    } else {
      this.connection = { state: 'refused', error };
    }
    this.owner.settled();
  }

  /** The hub refuses a feed as a whole, so this halves the topics until it has those at fault. */
  async #findInvalid(keys: string[], error: HubError, signal: AbortSignal): Promise<[string, HubError][]> {
    if (keys.length === 1) return keys.map((key) => [key, error]);
    const found: [string, HubError][] = [];
    const middle = keys.length >> 1;
    for (const half of [keys.slice(0, middle), keys.slice(middle)]) {
      try {
        const response = await this.#request(half, AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]));
        await response.body?.cancel();
      } catch (refusal) {
        if (blamesATopic(refusal)) found.push(...(await this.#findInvalid(half, refusal, signal)));
      }
    }
    return found;
  }

  #request(keys: string[], signal: AbortSignal): Promise<Response> {
    return this.owner.request(`{"topics":[${keys.join()}]}`, signal);
  }

  async #read(keys: string[], signal: AbortSignal): Promise<void> {
    const silence = new AbortController();
    const listen = (): ReturnType<typeof setTimeout> => setTimeout(() => silence.abort(), SILENCE_MS);
    let deadline = listen();
    let entries: Entry<unknown>[] = [];
    try {
      const { body } = await this.#request(keys, AbortSignal.any([signal, silence.signal]));
      for await (const event of body ? events(body) : []) {
        if (signal.aborted) return;
        clearTimeout(deadline);
        deadline = listen();
        const before = entries;
        if (event?.[0] === 'snapshot') entries = event[1] as typeof entries;
        if (event?.[0] === 'patch')
          entries = (event[1] as Patch[]).reduce((all, patch) => applyPatch(all, patch) as typeof all, entries);
        if (entries !== before) this.#publish(keys, entries, before, signal);
      }
    } finally {
      clearTimeout(deadline);
    }
  }

  #publish(keys: string[], entries: Entry<unknown>[], before: Entry<unknown>[], signal: AbortSignal): void {
    const crowdedOut: string[] = [];
    for (const [index, key] of keys.entries()) {
      const entry = entries[index];
      if (!entry || entry === before[index]) continue;
      // The first topic has the feed to itself, so there the error is about the topic.
      if (index > 0 && entry.error?.reason === 'TOO_LARGE') {
        crowdedOut.push(key);
        continue;
      }
      this.cache.write(key, { data: entry.data ?? undefined, error: entry.error ?? undefined, stale: false });
      // Later patches start from the cache's objects, so that what they leave alone stays identical.
      entry.data = this.cache.read(key).data ?? null;
    }
    // A listener may have asked for a new stream.
    if (signal.aborted) return;
    const isSnapshot = this.isOpening;
    this.isOpening = false;
    this.#failures = 0;
    this.#wasLive = true;
    this.connection = { state: 'live' };
    if (crowdedOut.length > 0) this.owner.crowdedOut(this, crowdedOut);
    else if (isSnapshot) this.owner.settled();
  }
}

function blamesATopic(error: unknown): error is HubError & { status: 400 | 413 } {
  return error instanceof HubError && !error.isFromProxy && (error.status === 400 || error.status === 413);
}
