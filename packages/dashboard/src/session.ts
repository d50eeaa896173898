// The credential is kept for this origin alone. A cookie would also go to every other port of the host.

import { createHub, type Hub, type HubError } from '@a2ax/client';
import { endGrant, hubOfGrant } from './sso/grant';
import { redeemReply } from './sso/redirect';
import { Stored } from './stored';

/** The headers to send, as JSON, or else `GRANT` and the id of a sign-in at the hub's issuer. */
export const credential = new Stored('credential');
const GRANT = 'grant:';

export function hubFor(headers: string, pauseWhenHidden = true): Hub {
  if (headers.startsWith(GRANT)) return hubOfGrant(headers.slice(GRANT.length));
  return createHub({ url: '..', headers: JSON.parse(headers) as Record<string, string>, pauseWhenHidden });
}

/** Keeps a token or an API key once the hub has accepted it. */
export async function signIn(given: string): Promise<void> {
  const secret = given.trim().replace(/^bearer\s+/i, '');
  if (!/^[!-~]+$/.test(secret)) throw new Error('a token has only letters, digits and punctuation, and no spaces');
  for (const headers of [{ authorization: `Bearer ${secret}` }, { 'x-api-key': secret }]) {
    const refusal = await tryOut(JSON.stringify(headers));
    if (!refusal) return credential.set(JSON.stringify(headers));
    if (refusal.status !== 401) throw refusal;
  }
  throw new Error('the hub does not know that token');
}

/** Finishes the sign-in from which the issuer has sent the browser back. */
export async function finishSignOn(): Promise<void> {
  credential.set(GRANT + (await redeemReply()));
}

export function signOut(): void {
  const held = credential.get();
  credential.set(null);
  if (held?.startsWith(GRANT)) void endGrant(held.slice(GRANT.length));
}

function tryOut(headers: string): Promise<HubError | undefined> {
  const hub = hubFor(headers, false);
  const stop = hub.watch({ kind: 'session' }, () => {});
  return new Promise<HubError | undefined>((resolve) => {
    hub.onConnection(({ state, error }) => (error || state === 'live') && resolve(error));
  }).finally(stop);
}

/** The token in a sign-in link. It is in the fragment, which no server sees. */
export function linkToken(hash: string): string | null {
  return hash.startsWith('#token=') ? new URLSearchParams(hash.slice(1)).get('token') : null;
}
