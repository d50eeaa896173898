// A person at the test issuer's pages, for tests without a browser.
import { createHash, randomBytes } from 'node:crypto';

const MOST_PAGES = 20;

// Opens `url` and submits each form, signing in as `person` or else denying. Gives the address outside the issuer that
// it is sent to at last, without opening it, or else the last page.
export async function visit(issuer, { url, person }) {
  const cookies = new Map();
  let form;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    if (new URL(url).origin !== issuer) return { redirect: url };
    const headers = { accept: 'text/html', cookie: [...cookies.values()].join('; ') };
    const reply = await fetch(url, { method: form ? 'POST' : 'GET', body: form, headers, redirect: 'manual' });
    for (const cookie of reply.headers.getSetCookie()) cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    const page = await reply.text();
    form = undefined;
    if (reply.headers.has('location')) {
      url = new URL(reply.headers.get('location'), url).href;
      continue;
    }
    // The form for a device's code comes back if the code is refused.
    if (!page.includes('<form') || page.includes('op.deviceInputForm')) return { page };
    const hidden = page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g);
    form = new URLSearchParams([...hidden].map(([, name, value]) => [name, value]));
    if (page.includes('name="login"')) form.set(person ? 'login' : 'deny', person ?? 'yes');
    url = page.match(/action="([^"]+)"/)?.[1] ?? url;
  }
  throw new Error(`the issuer showed more than ${MOST_PAGES} pages`);
}

// Runs the whole code flow, and gives the token endpoint's reply.
export async function tokensOf(issuer, { person, resource, client = 'cli' }) {
  const verifier = randomBytes(32).toString('base64url');
  const both = { client_id: client, redirect_uri: 'http://127.0.0.1/callback', resource };
  const query = new URLSearchParams({
    ...both,
    response_type: 'code',
    scope: 'openid offline_access agent:call',
    prompt: 'consent',
    code_challenge: createHash('sha256').update(verifier).digest('base64url'),
    code_challenge_method: 'S256',
  });
  const { redirect } = await visit(issuer, { url: `${issuer}/auth?${query}`, person });
  const code = new URL(redirect).searchParams.get('code');
  const body = new URLSearchParams({ ...both, grant_type: 'authorization_code', code, code_verifier: verifier });
  return (await fetch(`${issuer}/token`, { method: 'POST', body })).json();
}
