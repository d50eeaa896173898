// Shares the watched topics out among a few feeds, so that no number of them passes a limit of the hub.

import { type Cache, notify } from './cache.js';
import type { HubError } from './error.js';
import { Feed, type FeedOwner } from './feed.js';
import type { Connection } from './source.js';

/** The most that the hub takes. */
const TOPICS_PER_FEED = 100;
/** Without HTTP/2 a browser has six connections for each host, and commands need some. */
const FEEDS = 4;
/** How long topics have the last feed, while others wait for it. */
const TURN_MS = 1000;
/** A topic that loses its last watcher often gets another at once. */
const LINGER_MS = 1000;
/** The first of these that a feed is in stands for them all. */
const WORST_FIRST = ['refused', 'reconnecting', 'live', 'connecting'] as const;

export class Feeds implements FeedOwner {
  connection: Connection = { state: 'idle' };
  readonly listeners = new Set<() => void>();
  readonly #feeds: Feed[];
  readonly #last: Feed;
  /** Watched topics that no feed has yet, the next first. */
  #waiting: string[] = [];
  /** Topics that the hub refuses. They are not asked for again while they stay watched. */
  readonly #invalid = new Set<string>();
  #isPlanDue = false;
  #linger?: ReturnType<typeof setTimeout>;
  #turn?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly cache: Cache,
    readonly request: FeedOwner['request'],
    private readonly isPaused: () => boolean,
  ) {
    this.#last = new Feed(cache, this);
    this.#feeds = [...Array.from({ length: FEEDS - 1 }, () => new Feed(cache, this)), this.#last];
  }

  /** Waits for the rest of a render's topics, so that they share a request. */
  topicAdded(): void {
    if (this.#isPlanDue) return;
    this.#isPlanDue = true;
    queueMicrotask(() => {
      this.#isPlanDue = false;
      this.#plan(this.cache.isWatched() ? 'to add' : 'to add or drop');
    });
  }

  topicRemoved(): void {
    // With nothing left, no timer should keep a script alive.
    if (!this.cache.isWatched()) this.topicAdded();
    else this.#linger ??= setTimeout(() => this.#plan('to add or drop'), LINGER_MS);
  }

  restart(): void {
    this.#invalid.clear();
    this.#plan('always');
  }

  settled(): void {
    const refusal = this.#feeds.find(({ connection }) => connection.state === 'refused')?.connection;
    if (!refusal) return this.#plan('to add');
    for (const feed of this.#feeds) feed.stop();
    // Whoever has lost their credential must not go on seeing what it showed.
    if (refusal.error?.status === 401 || refusal.error?.status === 403) this.cache.clear();
    this.#report();
  }

  crowdedOut(feed: Feed, keys: string[]): void {
    this.#waiting.unshift(...keys);
    feed.isFull = true;
    feed.follow(feed.keys.filter((key) => !keys.includes(key)));
    this.#plan('to add');
  }

  invalid(errors: Map<string, HubError>): void {
    for (const [key, { message }] of errors) {
      this.#invalid.add(key);
      this.cache.write(key, { error: { reason: 'INVALID_PARAMS', message }, stale: false });
    }
    this.#plan('to add or drop');
  }

  /** A topic stays with its feed, and a new one goes to the first feed that has room. */
  #plan(reopen: 'to add' | 'to add or drop' | 'always'): void {
    if (reopen !== 'to add') {
      clearTimeout(this.#linger);
      this.#linger = undefined;
    }
    const wanted = new Set(this.isPaused() ? [] : this.cache.watched());
    for (const key of this.#invalid) if (!wanted.delete(key)) this.#invalid.delete(key);
    const followed = new Set(this.#feeds.flatMap(({ keys }) => keys));
    const queue = [...new Set([...this.#waiting, ...wanted])].filter((key) => wanted.has(key) && !followed.has(key));

    const hasOtherTopics = queue.length > 0 || [...followed].some((key) => !wanted.has(key));
    const reopensAll = reopen === 'always' || (this.connection.state === 'refused' && hasOtherTopics);
    const postponed: string[] = [];
    for (const feed of this.#feeds) {
      const kept = feed.keys.filter((key) => wanted.has(key));
      const drops = reopen !== 'to add' && kept.length < feed.keys.length;
      if (drops || kept.length === 0) feed.isFull = false;
      const added = feed.isFull ? [] : queue.splice(0, TOPICS_PER_FEED - kept.length);
      // A burst of sends would otherwise cut off each stream before its snapshot.
      if (feed.isOpening && !reopensAll && !drops) postponed.push(...added);
      else if (reopensAll || drops || added.length > 0) feed.follow([...kept, ...added]);
    }
    this.#waiting = [...postponed, ...queue];

    if (queue.length > 0) {
      this.#turn ??= setTimeout(() => this.#takeTurns(), TURN_MS);
    } else {
      clearTimeout(this.#turn);
      this.#turn = undefined;
    }
    this.#report();
  }

  /** Sends the topics of the last feed to the back of the queue. */
  #takeTurns(): void {
    this.#turn = undefined;
    const last = this.#last;
    // Otherwise the feed's next snapshot sets the timer again.
    if (last.isOpening || last.connection.state !== 'live' || this.connection.state === 'refused') return;
    this.#waiting.push(...last.keys);
    last.isFull = false;
    last.follow(this.#waiting.splice(0, TOPICS_PER_FEED));
    this.#plan('to add');
  }

  /** Marks as stale what no feed keeps current, and tells the listeners if the connection's state has changed. */
  #report(): void {
    const connections = this.#feeds.map(({ connection }) => connection);
    const [worst] = WORST_FIRST.flatMap((state) => connections.filter((connection) => connection.state === state));
    const next = worst ?? { state: 'idle' };
    const working = next.state === 'refused' ? [] : this.#feeds.filter(({ connection }) => !connection.error);
    this.cache.keepCurrent(new Set([...working.flatMap(({ keys }) => keys), ...this.#invalid]));

    const { state, error } = this.connection;
    if (state === next.state && error?.message === next.error?.message) return;
    this.connection = next;
    [...this.listeners].forEach(notify);
  }
}
