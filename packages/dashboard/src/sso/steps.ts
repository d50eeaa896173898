// The hub's side of single sign-on. It talks to the issuer, so this page calls no other origin.

import { HubError } from '@a2ax/client';

export interface Started {
  url: string;
  state: string;
  verifier: string;
}

export interface Tokens {
  accessToken: string;
  refreshToken: string | null;
  /** In seconds. */
  expiresIn: number | null;
}

/** A step holds a lock that other tabs wait for, so it must end. */
const STEP_MS = 30_000;

async function ask<T>(path: string, body?: object): Promise<T> {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const init: RequestInit = { redirect: 'error', keepalive: true, signal: AbortSignal.timeout(STEP_MS), ...post };
  const response = await fetch(`../api/sign-in${path}`, init).catch((cause: unknown) => {
    throw new HubError('the hub cannot be reached', undefined, { cause });
  });
  if (!response.ok) throw await HubError.of(response);
  return (await response.json()) as T;
}

export const steps = {
  offer: (): Promise<{ issuer: string | null }> => ask(''),
  start: (): Promise<Started> => ask('/start', {}),
  finish: (code: string, verifier: string, iss: string | null): Promise<Tokens> =>
    ask('/finish', { code, verifier, iss }),
  renew: (refreshToken: string): Promise<Tokens> => ask('/renew', { refreshToken }),
  end: (refreshToken: string): Promise<unknown> => ask('/end', { refreshToken }),
};
