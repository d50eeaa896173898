// A fleet's state under a hub's topics, so that one set of hooks shows either.

import { Cache, type CacheEntry, keyOf } from '../cache.js';
import type * as wire from '../wire.js';
import type { Scope } from './core.js';
import type * as wasm from './module.js';

export class Topics {
  readonly #scope: Scope;
  readonly #core: wasm.Fleet;
  readonly #cache = new Cache();
  /** Stops the stream of each watched topic. */
  readonly #streams = new Map<string, { watchers: number; stop: () => void }>();

  constructor(scope: Scope, core: wasm.Fleet) {
    this.#scope = scope;
    this.#core = core;
  }

  read(topic: wire.Topic): CacheEntry {
    return this.#cache.read(keyOf(topic));
  }

  known(): wire.Topic[] {
    return this.#cache.keys().map((key) => JSON.parse(key) as wire.Topic);
  }

  watch(topic: wire.Topic, listener: () => void): () => void {
    const key = keyOf(topic);
    const stream = this.#streams.get(key) ?? { watchers: 0, stop: this.#follow(key) };
    this.#streams.set(key, stream);
    stream.watchers++;
    let stopListening: (() => void) | undefined = this.#cache.watch(key, listener);
    return () => {
      if (!stopListening) return;
      stopListening();
      stopListening = undefined;
      if (--stream.watchers > 0) return;
      stream.stop();
      this.#streams.delete(key);
      this.#cache.keepCurrent(new Set(this.#streams.keys()));
    };
  }

  #follow(key: string): () => void {
    const write = ({ data, error }: wire.Entry<unknown>): void =>
      this.#cache.write(key, { data: data ?? this.#cache.read(key).data, error: error ?? undefined, stale: false });
    const fail = (error: unknown): void =>
      write({ data: null, error: { reason: 'INVALID_PARAMS', message: (error as Error).message } });
    return this.#scope.subscribe(() => this.#core.topic(key), write, fail);
  }
}
