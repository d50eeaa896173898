// Makes a request on the dispatcher of Node.js's `fetch`, which saves most of the CPU time that `fetch` takes.
// The connections, the proxy and the certificates are the same. Only the web's objects around them are left out.

import type { Reply, RequestHead } from './network.js';

/** undici keeps this key and the handler's methods stable, so that its copies in one process work together. */
const GLOBAL_DISPATCHER = Symbol.for('undici.globalDispatcher.1');
/** The socket is not read while this much waits for the core. */
const MAX_UNREAD_BYTES = 64 << 10;

interface Dispatcher {
  dispatch(request: object, handler: Dispatch): void;
  isMockActive?: boolean;
}

/** What `fetch` adds to a request with `cache: 'no-store'`, but for the encodings. */
const DEFAULT_HEADERS = {
  accept: '*/*',
  'accept-encoding': 'gzip',
  'accept-language': '*',
  'cache-control': 'no-cache',
  pragma: 'no-cache',
  'user-agent': 'node',
};

/** The little that is used of Node.js's own modules. An import would break a page's bundle. */
interface NodeProcess {
  getBuiltinModule(name: 'node:zlib'): {
    constants: { Z_SYNC_FLUSH: number; BROTLI_OPERATION_FLUSH: number };
    createUnzip(options: object): object;
    createBrotliDecompress(options: object): object;
  };
  getBuiltinModule(name: 'node:stream'): {
    Duplex: { toWeb(stream: object): ReadableWritablePair<Uint8Array<ArrayBuffer>, Uint8Array> };
  };
}

const node = (globalThis as { process?: Partial<NodeProcess> }).process;

interface NodeBuffer extends Uint8Array<ArrayBuffer> {
  toString(encoding?: 'latin1'): string;
}

let nodeFetch: unknown;

/** Unset outside Node.js, and where somebody has replaced or mocked `fetch` in order to see its requests. */
export function nodeDispatcher(): Dispatcher | undefined {
  const dispatcher = (globalThis as { [GLOBAL_DISPATCHER]?: Dispatcher })[GLOBAL_DISPATCHER];
  if (!dispatcher || dispatcher.isMockActive || !node?.getBuiltinModule) return undefined;
  const { fetch } = globalThis;
  // Only its source tells Node's own function from a wrapper that was there before this package loaded.
  if (fetch !== nodeFetch && !String(fetch).includes("require('internal/deps/undici/undici')")) return undefined;
  nodeFetch = fetch;
  return dispatcher;
}

/** One request. The dispatcher calls the methods whose names start with `on`. */
export class Dispatch {
  #reply?: { resolve(reply: Reply): void; reject(error: unknown): void };
  #unread: Uint8Array<ArrayBuffer>[] = [];
  #unreadBytes = 0;
  #isComplete = false;
  #error?: Error;
  #abort?: (reason: Error) => void;
  #resume?: () => void;
  #wakeReader?: () => void;

  /** The URL starts with the origin. */
  start(dispatcher: Dispatcher, origin: string, head: RequestHead, body: Uint8Array): Promise<Reply> {
    return new Promise((resolve, reject) => {
      this.#reply = { resolve, reject };
      const request = {
        origin,
        path: head.url.slice(origin.length),
        method: head.method,
        headers: { ...DEFAULT_HEADERS, ...head.headers },
        body: body.length > 0 ? body : null,
        // The core checks where a redirect would take the credentials.
        maxRedirections: 0,
      };
      dispatcher.dispatch(request, this);
    });
  }

  abort(reason: Error): void {
    if (this.#isComplete || this.#error) return;
    this.onError(reason);
    this.#abort?.(reason);
  }

  onConnect(abort: (reason: Error) => void): void {
    if (this.#error) abort(this.#error);
    else this.#abort = abort;
  }

  onHeaders(status: number, namesAndValues: NodeBuffer[], resume: () => void): boolean {
    const isInterim = status < 200;
    if (isInterim) return true;
    this.#resume = resume;
    const headers: [string, string][] = [];
    for (let at = 0; at < namesAndValues.length; at += 2) {
      headers.push([String(namesAndValues[at]).toLowerCase(), namesAndValues[at + 1]?.toString('latin1') ?? '']);
    }
    const hasBody = status !== 204 && status !== 304;
    const encoding = headers.find(([name]) => name === 'content-encoding')?.[1] ?? '';
    const isCompressed = hasBody && /^(gzip|x-gzip|deflate|br)$/i.test(encoding);
    this.#reply?.resolve({ status, headers, read: isCompressed ? this.#decompressed(encoding) : () => this.#read() });
    return true;
  }

  onData(piece: Uint8Array<ArrayBuffer>): boolean {
    this.#unread.push(piece);
    this.#unreadBytes += piece.length;
    this.#wakeReader?.();
    return this.#unreadBytes < MAX_UNREAD_BYTES;
  }

  onComplete(): void {
    this.#isComplete = true;
    this.#wakeReader?.();
  }

  onError(error: Error): void {
    this.#error ??= error;
    this.#reply?.reject(error);
    this.#wakeReader?.();
  }

  /** All that has arrived, as one piece. It makes a promise only if it has to wait or to fail. */
  #read(): ReturnType<Reply['read']> {
    if (this.#unread.length > 0) return this.#takeUnread();
    if (this.#error) return Promise.reject(this.#error);
    if (this.#isComplete) return undefined;
    return new Promise<void>((resolve) => (this.#wakeReader = resolve)).then(() => this.#read());
  }

  #takeUnread(): Uint8Array<ArrayBuffer> {
    const isPaused = this.#unreadBytes >= MAX_UNREAD_BYTES;
    const joined = join(this.#unread, this.#unreadBytes);
    this.#unread = [];
    this.#unreadBytes = 0;
    if (isPaused && !this.#isComplete) this.#resume?.();
    return joined;
  }

  #decompressed(encoding: string): Reply['read'] {
    const pull = async (controller: ReadableStreamDefaultController): Promise<void> => {
      const piece = await this.#read();
      if (piece) controller.enqueue(piece);
      else controller.close();
    };
    const reader = new ReadableStream({ pull }).pipeThrough(decompressor(encoding)).getReader();
    return async () => (await reader.read()).value;
  }
}

/** Like that of `fetch`, it takes a body that was flushed but not finished, which `DecompressionStream` refuses. */
function decompressor(encoding: string): ReadableWritablePair<Uint8Array<ArrayBuffer>, Uint8Array> {
  const builtIn = node as NodeProcess;
  const zlib = builtIn.getBuiltinModule('node:zlib');
  const isBrotli = encoding.toLowerCase() === 'br';
  const flush = isBrotli ? zlib.constants.BROTLI_OPERATION_FLUSH : zlib.constants.Z_SYNC_FLUSH;
  const options = { flush, finishFlush: flush };
  const stream = isBrotli ? zlib.createBrotliDecompress(options) : zlib.createUnzip(options);
  return builtIn.getBuiltinModule('node:stream').Duplex.toWeb(stream);
}

function join(pieces: Uint8Array<ArrayBuffer>[], length: number): Uint8Array<ArrayBuffer> {
  if (pieces[0]?.length === length) return pieces[0];
  const joined = new Uint8Array(length);
  let at = 0;
  for (const piece of pieces) {
    joined.set(piece, at);
    at += piece.length;
  }
  return joined;
}
