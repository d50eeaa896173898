// Loads the WebAssembly module, and turns its calls and streams into promises and async iterators.

import { notify } from '../cache.js';
import { A2AError, errorOf } from './errors.js';
import type * as wasm from './module.js';

export type Core = typeof wasm;

let loading: Promise<Core> | undefined;

/**
 * The module is text in a file of JavaScript, because that is the one kind of file that every bundler and
 * runtime finds without settings. The import is dynamic, so a page that never gets here never fetches it.
 */
export function loadCore(): Promise<Core> {
  loading ??= import('./module.js').then(instantiate).catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

export async function instantiate<M extends Pick<Core, 'packed' | 'unpack' | 'default'>>(core: M): Promise<M> {
  await core.default({ module_or_path: core.unpack(bytesOf(core.packed)) });
  return core;
}

export function bytesOf(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** Calls the core, and gives what it throws a class. */
export function attempt<T>(work: () => T): T {
  try {
    return work();
  } catch (thrown) {
    throw errorOf(thrown);
  }
}

/** All that one fleet or client has in the core. Closing it frees them, which ends their work. */
export class Scope {
  #isClosed = false;
  /** Stops each call and stream that is under way. */
  readonly #stops = new Set<() => void>();
  /** Held weakly, since the garbage collector frees an object that its user has let go of. */
  readonly #owned = new Set<WeakRef<wasm.Owned>>();
  readonly #collected = new FinalizationRegistry<WeakRef<wasm.Owned>>((reference) => this.#owned.delete(reference));

  get isClosed(): boolean {
    return this.#isClosed;
  }

  own<T extends wasm.Owned>(object: T): T {
    const reference = new WeakRef(object);
    this.#owned.add(reference);
    this.#collected.register(object, reference);
    return object;
  }

  onClose(stop: () => void): void {
    this.#stops.add(stop);
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    for (const stop of this.#stops) stop();
    for (const reference of this.#owned) reference.deref()?.free();
    this.#owned.clear();
  }

  /** Does what needs no waiting. */
  now<T>(work: () => T): T {
    if (this.#isClosed) throw closed();
    return attempt(work);
  }

  /** The same for what gives JSON. */
  read<T>(work: () => string): T {
    return JSON.parse(this.now(work)) as T;
  }

  /** Waits for a call, and abandons it at an abort. */
  wait<T>(start: () => wasm.Call<T>, signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const call = this.now(start);
      const end = (): void => {
        if (!this.#stops.delete(stop)) return;
        signal?.removeEventListener('abort', stop);
        call.free();
      };
      const stop = (): void => {
        end();
        reject(signal?.aborted ? signal.reason : closed());
      };
      this.#stops.add(stop);
      signal?.addEventListener('abort', stop);
      call.result.then(
        (value) => {
          end();
          resolve(value);
        },
        (thrown: unknown) => {
          end();
          reject(errorOf(thrown));
        },
      );
    });
  }

  /** The same for a call that gives JSON. */
  async call<T>(start: () => wasm.Call, signal?: AbortSignal): Promise<T> {
    return JSON.parse(await this.wait(start, signal)) as T;
  }

  /** The items of a stream that somebody else frees. */
  async *items<T>(stream: wasm.Stream, signal?: AbortSignal): AsyncGenerator<T, void> {
    for (;;) {
      const ready = await this.wait(() => stream.next(), signal);
      if (ready === undefined) return;
      yield* JSON.parse(ready) as T[];
    }
  }

  /** Opens a stream when it is first read, and frees it when the reader leaves. */
  async *iterate<T>(open: () => wasm.Stream, signal?: AbortSignal): AsyncGenerator<T, void> {
    const stream = this.now(open);
    const free = (): void => {
      if (this.#stops.delete(free)) stream.free();
    };
    this.#stops.add(free);
    try {
      yield* this.items<T>(stream, signal);
    } finally {
      free();
    }
  }

  /** Hands a stream's items to a listener, and gives the way to stop. */
  subscribe<T>(open: () => wasm.Stream, listener: (item: T) => void, onError?: (error: unknown) => void): () => void {
    const stopped = new AbortController();
    const pump = async (): Promise<void> => {
      for await (const item of this.iterate<T>(open, stopped.signal)) {
        if (stopped.signal.aborted) return;
        notify(() => listener(item));
      }
    };
    pump().catch((error: unknown) => {
      if (!stopped.signal.aborted && !this.#isClosed) notify(() => onError?.(error));
    });
    return () => stopped.abort();
  }
}

function closed(): A2AError {
  return new A2AError({ code: 'closed', message: 'the fleet or client has been closed; create another' });
}
