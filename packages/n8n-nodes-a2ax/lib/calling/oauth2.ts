import { createHash } from 'node:crypto';
import type { OAuth2Client } from '../credential';
import { parseUrl, shown } from './address';
import type { Http } from './http';

const RENEW_EARLY_MS = 30_000;
const MAX_CACHED = 1000;

interface Token {
  value: string;
  renewAt: number;
}

/** Shared by all executions of this process, by a digest of the whole credential. */
const tokens = new Map<string, Token>();

/** A token for the client: the cached one, unless it is about to expire or is the one just `refused`. */
export async function accessToken(client: OAuth2Client, http: Http, refused?: string): Promise<string> {
  const key = createHash('sha256').update(JSON.stringify(client)).digest('hex');
  const cached = tokens.get(key);
  if (cached && cached.value !== refused && Date.now() < cached.renewAt) return cached.value;
  const token = await requestToken(client, http);
  if (tokens.size >= MAX_CACHED) tokens.clear();
  tokens.set(key, token);
  return token.value;
}

async function requestToken(client: OAuth2Client, http: Http): Promise<Token> {
  const url = parseUrl(client.tokenUrl, 'token URL');
  const headers: Record<string, string> = {
    'content-type': 'application/x-www-form-urlencoded',
    accept: 'application/json',
  };
  const form = new URLSearchParams(client.extraParameters);
  form.set('grant_type', 'client_credentials');
  if (client.scope) form.set('scope', client.scope);
  if (client.secretInHeader) {
    headers.authorization = `Basic ${btoa([client.clientId, client.clientSecret].map(encodeURIComponent).join(':'))}`;
  } else {
    form.set('client_id', client.clientId);
    form.set('client_secret', client.clientSecret);
  }

  const response = await http(url, { method: 'POST', headers, body: form.toString() });
  const reply = (await response.json().catch(() => null)) as Record<string, unknown> | null;
  if (!response.ok || typeof reply?.access_token !== 'string') {
    const reason = reply?.error_description ?? reply?.error ?? `HTTP ${response.status}`;
    throw new Error(`${shown(url)} gave no OAuth2 token (${reason}). Check the credential.`);
  }
  const lifetimeMs = Number(reply.expires_in) * 1000 || Infinity;
  return { value: reply.access_token, renewAt: Date.now() + lifetimeMs - RENEW_EARLY_MS };
}
