// The trip to the issuer and back. Only the tab that left knows the state and the verifier, and only once.

import { keepGrant } from './grant';
import { steps } from './steps';

const KEY = `a2ax:${location.pathname}:sign-in`;

interface Pending {
  state: string;
  verifier: string;
  /** The view to come back to. */
  hash: string;
}

export async function leaveForIssuer(): Promise<void> {
  const { url, state, verifier } = await steps.start();
  sessionStorage.setItem(KEY, JSON.stringify({ state, verifier, hash: location.hash } satisfies Pending));
  location.assign(url);
}

export function isBackFromIssuer(): boolean {
  const reply = new URLSearchParams(location.search);
  return reply.has('code') || reply.has('error');
}

/** Takes the issuer's reply out of the address, and gives the id of the sign-in that it leads to. */
export async function redeemReply(): Promise<string> {
  const reply = new URLSearchParams(location.search);
  const pending = JSON.parse(sessionStorage.getItem(KEY) ?? 'null') as Pending | null;
  sessionStorage.removeItem(KEY);
  history.replaceState(null, '', location.pathname + (pending?.hash ?? ''));

  if (!pending || pending.state !== reply.get('state'))
    throw new Error('that sign-in was not started in this tab, or has been used; sign in again');
  const code = reply.get('code');
  if (code === null) throw new Error(`the issuer says: ${reply.get('error_description') ?? reply.get('error')}`);
  return keepGrant(await steps.finish(code, pending.verifier, reply.get('iss')));
}
