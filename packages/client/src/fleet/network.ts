// Makes the core's HTTP requests with `fetch`, or on what is behind it in Node.js.

import { Dispatch, nodeDispatcher } from './dispatcher.js';
import { describe } from './errors.js';
import type { Exchange } from './module.js';

/** What the core asks for. */
export interface RequestHead {
  method: string;
  url: string;
  headers: Record<string, string>;
  /** Whether it holds a credential. */
  hasSecrets: boolean;
}

export interface Reply {
  status: number;
  headers: [name: string, value: string][];
  read: Exchange['read'];
}

/** Node's codes for a failure before any byte of the request left. */
const NOT_SENT =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_CERT_ALTNAME_INVALID|CERT_HAS_EXPIRED|DEPTH_ZERO_SELF_SIGNED_CERT|SELF_SIGNED_CERT_IN_CHAIN|UNABLE_TO_VERIFY_LEAF_SIGNATURE)$/;

/** Most streams are let go of just before their end, and an error of its own for each would be costly. */
const ABANDONED = /* @__PURE__ */ new DOMException('the request was abandoned', 'AbortError');

const MISDIRECTED = 421;

type FailureKind = 'not-sent' | 'interrupted' | 'blocked';

/** A failure whose kind is known. */
class NetworkFailure extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
  ) {
    super(message);
  }
}

/** One agent's way to the network. */
export class Network {
  /** The methods that have had a reply, each with its origin. CORS is not what fails those. */
  readonly #answered = new Set<string>();
  /** The origin that last answered `fetch` outside a page. So `fetch` has seen that its port is not a blocked one. */
  #fetchedOrigin?: string;

  constructor(private readonly fetch: typeof globalThis.fetch | undefined) {}

  request(head: RequestHead, body: Uint8Array): Exchange {
    return this.#dispatch(head, body) ?? this.#fetch(head, body);
  }

  /** Unset if it takes `fetch` to make this request. */
  #dispatch(head: RequestHead, body: Uint8Array): Exchange | undefined {
    const origin = this.#fetchedOrigin;
    if (this.fetch || !origin || !head.url.startsWith(`${origin}/`)) return undefined;
    const hasOwnEncodings = (head.headers['accept-encoding'] ?? 'identity') !== 'identity';
    const dispatcher = nodeDispatcher();
    if (!dispatcher || hasOwnEncodings || 'host' in head.headers) return undefined;

    const dispatch = new Dispatch();
    let reply: Reply | undefined;
    let repeated: Exchange | undefined;
    return {
      head: async () => {
        reply = await dispatch.start(dispatcher, origin, head, body).catch(rethrowForCore);
        if (reply.status !== MISDIRECTED) return JSON.stringify([reply.status, reply.headers]);
        // The request has not run, and `fetch` tries it on a new connection.
        dispatch.abort(ABANDONED);
        repeated = this.#fetch(head, body);
        return repeated.head();
      },
      read: () => {
        if (repeated) return repeated.read();
        const piece = reply?.read();
        return piece instanceof Promise ? piece.catch(rethrowForCore) : piece;
      },
      abort: () => (repeated ? repeated.abort() : dispatch.abort(ABANDONED)),
    };
  }

  #fetch(head: RequestHead, body: Uint8Array): Exchange {
    const abandoned = new AbortController();
    let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
    return {
      head: async () => {
        const response = await this.#send(head, body, abandoned.signal).catch(rethrowForCore);
        reader = response.body?.getReader();
        if (abandoned.signal.aborted) reader?.cancel().catch(ignore);
        return JSON.stringify([response.status, [...response.headers]]);
      },
      read: async () => (await reader?.read().catch(rethrowForCore))?.value,
      abort: () => {
        // A `fetch` that the user supplies may heed only one of the two.
        reader?.cancel(ABANDONED).catch(ignore);
        if (!reader || this.fetch) abandoned.abort(ABANDONED);
      },
    };
  }

  async #send(head: RequestHead, body: Uint8Array, signal: AbortSignal): Promise<Response> {
    const { method, url, headers } = head;
    const fetch = this.fetch ?? globalThis.fetch;
    // The core keeps the card itself, and a browser's or Next.js's cache would hide a change from it.
    const init: RequestInit = { method, headers, signal, redirect: 'manual', cache: 'no-store' };
    if (body.length > 0) init.body = body as Uint8Array<ArrayBuffer>;
    const { origin } = new URL(url);
    const page = pageOrigin();
    if (page === undefined) {
      const response = await fetch(url, init);
      this.#fetchedOrigin = origin;
      return response;
    }

    // A page may not see where a redirect leads, so the core cannot check it. The browser follows it instead,
    // unless that could take a credential to another host.
    if (!head.hasSecrets) init.redirect = 'follow';
    const route = `${method} ${origin}`;
    const response = await fetch(url, init).catch(async (error: unknown) => {
      // A supplied `fetch` may know more than the browser's, and say that nothing was sent.
      const isUnexplained = error instanceof TypeError && kindOf(error) === 'interrupted';
      const mayBeCors = isUnexplained && origin !== page && !this.#answered.has(route);
      if (!mayBeCors || (await passesCors(fetch, head, signal))) throw error;
      if (await isUp(fetch, origin, signal)) throw blocked(page, head);
      // A server with a Cross-Origin-Resource-Policy hides from that probe too.
      const why = `its server is down, or its CORS settings shut out ${page}`;
      throw new NetworkFailure('interrupted', `${describe(error)}; ${why}`);
    });
    if (response.type === 'opaqueredirect') {
      const why = 'it redirects, and a page cannot check where that would take the credentials; give the final address';
      throw new NetworkFailure('interrupted', why);
    }
    this.#answered.add(route);
    return response;
  }
}

/** Unset outside a browser, where there is no CORS. */
function pageOrigin(): string | undefined {
  return 'isSecureContext' in globalThis ? globalThis.location?.origin : undefined;
}

/**
 * A browser gives the same error for CORS as for a broken connection. This request needs the same permission as the one
 * that failed, but has no body and no header's value, so it carries neither a message nor a credential or a payment.
 */
async function passesCors(fetch: typeof globalThis.fetch, head: RequestHead, signal: AbortSignal): Promise<boolean> {
  const headers = Object.fromEntries(Object.keys(head.headers).map((name) => [name, 'probe']));
  const init: RequestInit = { method: head.method, headers, redirect: 'error', cache: 'no-store', signal };
  const response = await fetch(head.url, init).catch(() => undefined);
  response?.body?.cancel().catch(ignore);
  return response !== undefined;
}

/** This request needs no CORS. */
async function isUp(fetch: typeof globalThis.fetch, origin: string, signal: AbortSignal): Promise<boolean> {
  const probe = fetch(origin, { method: 'HEAD', mode: 'no-cors', credentials: 'omit', cache: 'no-store', signal });
  return probe.then(
    (response) => response.type === 'opaque',
    () => false,
  );
}

function blocked(page: string, { headers }: RequestHead): NetworkFailure {
  const needs = [...new Set(['content-type', ...Object.keys(headers)])].join(', ');
  const cure = `have it allow that origin and the headers ${needs}, on its proxy's error pages too`;
  return new NetworkFailure('blocked', `its server is up, but CORS does not allow ${page} to call it; ${cure}`);
}

function rethrowForCore(error: unknown): never {
  throw JSON.stringify({ kind: kindOf(error), message: describe(error) });
}

function kindOf(error: unknown): FailureKind {
  if (error instanceof NetworkFailure) return error.kind;
  const { code, cause } = Object(error) as { code?: unknown; cause?: { code?: unknown } };
  return NOT_SENT.test(String(cause?.code ?? code)) ? 'not-sent' : 'interrupted';
}

function ignore(): void {}
