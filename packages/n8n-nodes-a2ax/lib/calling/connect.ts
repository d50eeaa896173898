// From the node's URL and its credential to a client of the core.
import { type AgentOptions, Client, type Interceptor } from '@a2ax/client';
import type { Credential, Secret } from '../credential';
import type { Fetch } from './http';
import { sharingTokens } from './oauth2';

const MAX_BODY_BYTES = 128 * 2 ** 20;

export interface Connection {
  agentUrl: string;
  credential: Credential;
  fetch: Fetch;
  timeoutMs: number;
  /** Whether a send is to wait for its task. */
  blocks: boolean;
}

export function connect({ agentUrl, credential, fetch, timeoutMs, blocks }: Connection): Promise<Client> {
  const url = parseUrl(agentUrl || credential.baseUrl, 'agent URL, of the node or of its credential,');
  if (credential.secret) assertIsFor(url, credential.baseUrl);
  const interceptors = blocks ? [blocking] : [];
  return Client.create({
    url,
    timeoutMs,
    maxBodyBytes: MAX_BODY_BYTES,
    interceptors,
    ...access(credential.secret, fetch),
  });
}

/**
 * Told not to stream, the core would ask for an early reply and poll. That fails with replicas that share no tasks,
 * where a blocking send works.
 */
const blocking: Interceptor = (call, next) => {
  if (call.operation !== 'SendMessage') return next();
  const configuration = { ...(call.params.configuration as object), returnImmediately: false };
  return next({ ...call, params: { ...call.params, configuration } });
};

function parseUrl(text: string, label: string): URL {
  const url = URL.parse(text.trim());
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new Error(`The ${label} must start with http:// or https://.`);
  }
  return url;
}

/** The core keeps a secret to the host that it is given. A model may choose the node's URL, so that is checked here. */
function assertIsFor(url: URL, credentialUrl: string): void {
  // n8n's editor picks an existing credential for a new node by itself, be it another agent's or a trigger's.
  if (!credentialUrl) {
    throw new Error("The credential's secret was not sent. Fill in its Agent URL, to say which host it is for.");
  }
  const named = parseUrl(credentialUrl, "credential's agent URL");
  if (url.hostname === named.hostname && (url.protocol === 'https:' || named.protocol === 'http:')) return;
  throw new Error(
    `The credential is for ${named.origin}, so it was not sent to ${url.origin}. ` +
      "If you trust that address, make it the credential's Agent URL.",
  );
}

function access(secret: Secret | undefined, plain: Fetch): Partial<AgentOptions> {
  const fetch = plain as typeof globalThis.fetch;
  if (!secret) return { fetch };
  if (secret.method === 'bearer') return { fetch, token: secret.token };
  if (secret.method === 'apiKey') return { fetch, apiKey: secret.key, apiKeyHeader: secret.header };
  const tokenUrl = parseUrl(secret.tokenUrl, 'token URL');
  return {
    fetch: sharingTokens(plain, secret, tokenUrl) as typeof fetch,
    oauth2: {
      clientId: secret.clientId,
      clientSecret: secret.clientSecret,
      tokenUrl: tokenUrl.href,
      // Even if it is empty: with no scopes at all, the core would let the card choose them.
      scopes: [secret.scope],
      authMethod: secret.secretInHeader ? 'basic' : 'post',
    },
  };
}
