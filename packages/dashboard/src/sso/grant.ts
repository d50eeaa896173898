// A sign-in's life: kept, renewed ahead of each expiry, and ended.

import { createHub, type Hub, HubError } from '@a2ax/client';
import { steps, type Tokens } from './steps';
import { exclusively, type Grant, readGrant, removeGrant, writeGrant } from './store';

const RENEW_AHEAD_MS = 60_000;
const RETRY_MS = 5000;
/** For an issuer that does not say. */
const USUAL_LIFETIME_SECONDS = 300;
/** Timers overflow after 24 days. */
const LONGEST_WAIT_MS = 86_400_000;

function grantOf(id: string, { accessToken, refreshToken, expiresIn }: Tokens): Grant {
  const lifetime = Math.max(expiresIn ?? USUAL_LIFETIME_SECONDS, 2) * 1000;
  const expiresAt = Date.now() + lifetime;
  return { id, accessToken, refreshToken, expiresAt, renewAt: expiresAt - Math.min(RENEW_AHEAD_MS, lifetime / 2) };
}

const isDue = (grant: Grant): boolean => grant.refreshToken !== null && Date.now() >= grant.renewAt;

/** Gives the id of the new sign-in. */
export async function keepGrant(tokens: Tokens): Promise<string> {
  const id = crypto.getRandomValues(new Uint32Array(2)).join('-');
  await exclusively(() => writeGrant(grantOf(id, tokens)));
  return id;
}

async function existing(id: string): Promise<Grant> {
  const grant = await readGrant(id);
  if (!grant) throw new HubError('this sign-in has ended', 401);
  return grant;
}

async function renewed(id: string): Promise<Grant> {
  // Another tab may have renewed it while this one waited for the lock.
  const old = await existing(id);
  if (old.refreshToken === null || !isDue(old)) return old;
  let grant: Grant;
  try {
    const tokens = await steps.renew(old.refreshToken);
    grant = grantOf(id, { ...tokens, refreshToken: tokens.refreshToken ?? old.refreshToken });
  } catch (error) {
    const isRefused = error instanceof HubError && error.status === 401 && !error.isFromProxy;
    if (isRefused) await removeGrant();
    if (isRefused || Date.now() >= old.expiresAt) throw error;
    grant = { ...old, renewAt: Date.now() + RETRY_MS };
  }
  await writeGrant(grant);
  return grant;
}

/** The hub, called with this sign-in's newest token. */
export function hubOfGrant(id: string): Hub {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const token = async (): Promise<string> => {
    let grant = await existing(id);
    if (isDue(grant)) grant = await exclusively(() => renewed(id));
    clearTimeout(timer);
    // The hub ends a feed with its token, so the feed starts again with the next one before that.
    if (grant.refreshToken !== null)
      timer = setTimeout(hub.reconnect, Math.min(grant.renewAt - Date.now(), LONGEST_WAIT_MS));
    return grant.accessToken;
  };
  const hub = createHub({ url: '..', token });
  return hub;
}

/** Forgets the tokens, and has the issuer revoke them if it can be reached. */
export function endGrant(id: string): Promise<void> {
  return exclusively(async () => {
    const grant = await readGrant(id);
    if (!grant) return;
    await removeGrant();
    if (grant.refreshToken !== null) await steps.end(grant.refreshToken).catch(() => {});
  });
}
