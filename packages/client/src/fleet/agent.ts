// Splits an agent's options into the settings that the core reads and the functions that it calls.

import { notify } from '../cache.js';
import { newId } from '../input.js';
import { A2AError } from './errors.js';
import { intercept, type Interceptor } from './intercept.js';
import type { AgentHost } from './module.js';
import { Network, type RequestHead } from './network.js';
import { type AgentOptions, encodeSettings } from './options.js';

export function connect(options: AgentOptions): [settings: string, host: AgentHost] {
  const { url, fetch, token, interceptors = [], onNotice, ...rest } = options;
  // The core decides which requests carry the token, so it gets a stand-in for one that is not known yet.
  const bearer = typeof token === 'function' ? newId() : token;
  const putToken = async (headers: Record<string, string>): Promise<void> => {
    if (typeof token === 'function' && headers.authorization === `Bearer ${bearer}`) {
      headers.authorization = `Bearer ${(await token()).trim()}`;
    }
  };
  const network = new Network(fetch, typeof token === 'function' ? putToken : undefined);
  const settings = { ...rest, url: absolute(url), token: bearer, interceptors: interceptors.length };
  const host: AgentHost = {
    request: (head, body) => network.request(JSON.parse(head) as RequestHead, body),
    intercept: (index, call) => intercept(interceptors[index] as Interceptor, call),
    notice: (text) => later(() => onNotice?.(text)),
  };
  return [encodeSettings(settings), host];
}

/** The core may hold a lock while it calls out, so a user's function must not call back into it from there. */
export function later(listener: () => void): void {
  queueMicrotask(() => notify(listener));
}

function absolute(url: string | URL): string {
  if (!url) throw new A2AError({ code: 'setting', message: 'an agent needs a url' });
  const isRelative = typeof url === 'string' && /^\.{0,2}\//.test(url) && globalThis.location !== undefined;
  return isRelative ? new URL(url, globalThis.location.href).href : String(url);
}
