// The core gets and renews OAuth2 tokens, but its client lasts for one item. This carries a token on to the next.
import { createHash } from 'node:crypto';
import type { OAuth2Client } from '../credential';
import type { Fetch } from './http';

const RENEW_EARLY_MS = 30_000;
const MAX_KEPT = 1000;

interface Token {
  value: string;
  renewAt: number;
}

/** Shared by all executions of this process, by a digest of the credential. */
const tokens = new Map<string, Token>();

/** For one client: adds the credential's extra parameters to its token requests, and answers the first from memory. */
export function sharingTokens(fetch: Fetch, client: OAuth2Client, tokenUrl: URL): Fetch {
  let isFirst = true;
  let wasRefused = false;

  async function requestToken(url: string, request: RequestInit, form: URLSearchParams): Promise<Response> {
    const key = createHash('sha256').update(JSON.stringify(client)).digest('hex');
    // The core asks again only if its token has expired or was refused.
    const kept = isFirst ? tokens.get(key) : undefined;
    isFirst = false;
    if (kept && Date.now() < kept.renewAt) return replyWith(kept);
    tokens.delete(key);

    const extra = new URLSearchParams(client.extraParameters);
    for (const name of ['grant_type', 'client_id', 'client_secret']) extra.delete(name);
    if (client.scope) extra.delete('scope');
    else form.delete('scope');
    for (const name of extra.keys()) form.delete(name);
    const response = await fetch(url, {
      ...request,
      body: Buffer.from(new URLSearchParams([...form, ...extra]).toString()),
    });
    const token = response.ok ? await tokenIn(response.clone()) : undefined;
    if (tokens.size >= MAX_KEPT) tokens.clear();
    if (token) tokens.set(key, token);
    return response;
  }

  return async (url, request) => {
    if (url === tokenUrl.href) {
      const form = new URLSearchParams(new TextDecoder().decode((request.body ?? undefined) as Uint8Array | undefined));
      if (form.has('grant_type')) return requestToken(url, request, form);
    }
    const response = await fetch(url, request);
    // Some gateways refuse an old token with 403, and the core renews one only after a 401.
    const mayBeOld = response.status === 403 && !wasRefused;
    wasRefused = [401, 403].includes(response.status);
    return mayBeOld ? new Response(response.body, { status: 401, headers: response.headers }) : response;
  };
}

async function tokenIn(response: Response): Promise<Token | undefined> {
  const reply = (await response.json().catch(() => null)) as { access_token?: unknown; expires_in?: unknown } | null;
  if (typeof reply?.access_token !== 'string') return undefined;
  const lifetimeMs = Number(reply.expires_in) * 1000 || Infinity;
  return { value: reply.access_token, renewAt: Date.now() + lifetimeMs - RENEW_EARLY_MS };
}

function replyWith({ value, renewAt }: Token): Response {
  const seconds = Number.isFinite(renewAt) ? Math.ceil((renewAt - Date.now()) / 1000) : undefined;
  return Response.json({ access_token: value, token_type: 'bearer', expires_in: seconds });
}
