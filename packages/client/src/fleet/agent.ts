// Splits an agent's options into the settings that the core reads and the functions that it calls.

import { notify } from '../cache.js';
import { A2AError, describe } from './errors.js';
import { intercept, type Interceptor } from './intercept.js';
import type { AgentHost } from './module.js';
import { Network, type RequestHead } from './network.js';
import { type AgentOptions, encodeSettings } from './options.js';

export function connect(options: AgentOptions): [settings: string, host: AgentHost] {
  const { url, fetch, token, interceptors = [], onNotice, ...rest } = options;
  const hasTokenFunction = typeof token === 'function';
  const network = new Network(fetch);
  const settings = {
    ...rest,
    url: absolute(url),
    token: hasTokenFunction ? undefined : token,
    hasTokenFunction,
    interceptors: interceptors.length,
  };
  const host: AgentHost = {
    request: (head, body) => network.request(JSON.parse(head) as RequestHead, body),
    token: () => outside(() => (hasTokenFunction ? token() : token)),
    intercept: (index, call) => intercept(interceptors[index] as Interceptor, call),
    notice: (text) => later(() => onNotice?.(text)),
  };
  return [encodeSettings(settings), host];
}

/** The core may hold a lock while it calls out, so a user's function must not call back into it from there. */
export function later(listener: () => void): void {
  queueMicrotask(() => notify(listener));
}

/** Runs a user's function once the core has returned, and gives the core its error as text. */
export function outside<T>(work: () => T | Promise<T>): Promise<T> {
  return Promise.resolve()
    .then(work)
    .catch((error: unknown) => Promise.reject(describe(error)));
}

function absolute(url: string | URL): string {
  if (!url) throw new A2AError({ code: 'setting', message: 'an agent needs a url' });
  const isRelative = typeof url === 'string' && /^\.{0,2}\//.test(url) && globalThis.location !== undefined;
  return isRelative ? new URL(url, globalThis.location.href).href : String(url);
}
