import type { Secret } from '../credential';
import { assertMayReceiveSecret, shown } from './address';
import type { Http, Request } from './http';
import { accessToken } from './oauth2';

const MAX_REDIRECTS = 5;

const isRefusal = ({ status }: Response): boolean => status === 401 || status === 403;

/** The `fetch` that the SDK gets. It alone attaches the secret, and checks the host first, at every redirect. */
export function link(http: Http, named: URL, secret?: Secret): typeof fetch {
  async function exchange(url: URL, request: Request): Promise<Response> {
    if (!secret) return http(url, request);
    assertMayReceiveSecret(url, named);
    const send = (name: string, value: string): Promise<Response> =>
      http(url, { ...request, headers: { ...request.headers, [name]: value } });
    if (secret.method === 'apiKey') return send(secret.header, secret.key);
    if (secret.method === 'bearer') return send('authorization', `Bearer ${secret.token}`);

    const token = await accessToken(secret, http);
    const response = await send('authorization', `Bearer ${token}`);
    if (!isRefusal(response)) return response;
    await response.body?.cancel();
    return send('authorization', `Bearer ${await accessToken(secret, http, token)}`);
  }

  return async (input, { method = 'GET', headers, body } = {}) => {
    const request = { method, headers: Object.fromEntries(new Headers(headers)), body: body?.toString() };
    let url = new URL(input.toString());
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects += 1) {
      const response = await exchange(url, request);
      const location = response.headers.get('location');
      const redirected = (method === 'GET' ? [301, 302, 303, 307, 308] : [307, 308]).includes(response.status);
      if (!isRefusal(response) && !(redirected && location)) return response;
      await response.body?.cancel();
      if (!redirected || !location) {
        const advice = secret ? 'Check the A2A credential.' : 'Give the node an A2A credential.';
        throw new Error(`${shown(url)} refused the request (HTTP ${response.status}). ${advice}`);
      }
      url = new URL(location, url);
    }
    throw new Error(`${shown(url)} redirects more than ${MAX_REDIRECTS} times.`);
  };
}
