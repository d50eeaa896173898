// An OpenID Connect issuer on oidc-provider, with a new signing key at each start. It prints its URL.
// The clients alice, bob and late have the secret "secret", and late's tokens have already expired.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { HOST, load } from './common.mjs';

const { default: Provider } = await load('oidc-provider');

const server = createServer().listen(Number(process.argv[2]), HOST);
await once(server, 'listening');
const issuer = `http://${HOST}:${server.address().port}`;
const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });

const provider = new Provider(issuer, {
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  clients: ['alice', 'bob', 'late'].map((name) => ({
    client_id: name,
    client_secret: 'secret',
    token_endpoint_auth_method: 'client_secret_post',
    grant_types: ['client_credentials'],
    redirect_uris: [],
    response_types: [],
  })),
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_context, audience) => ({ audience, scope: '', accessTokenFormat: 'jwt' }),
    },
  },
  formats: {
    customizers: {
      jwt(_context, token, { payload }) {
        if (token.clientId === 'late') payload.exp = payload.iat - 600;
      },
    },
  },
  ttl: { ClientCredentials: 600 },
});
server.on('request', provider.callback());
console.log(issuer);
