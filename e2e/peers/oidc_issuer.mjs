// An OpenID Connect issuer on oidc-provider, with a new signing key at each start. It prints its URL.
// README.md lists its clients, its options and the routes that it adds for tests.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json, text } from 'node:stream/consumers';
import { HOST, load } from './common.mjs';
import { tokensOf, visit } from './oidc_person.mjs';

const { default: Provider } = await load('oidc-provider');

const options = {
  accessTokenSeconds: 600,
  codeSeconds: 60,
  deviceCodeSeconds: 600,
  registration: true,
  claims: {},
  ...JSON.parse(process.env.OIDC_OPTIONS ?? '{}'),
};
const API_SCOPES = ['agent:call', 'agent:admin'];
const PERSON_GRANTS = ['authorization_code', 'refresh_token', 'urn:ietf:params:oauth:grant-type:device_code'];

const server = createServer().listen(Number(process.argv[2]), HOST);
await once(server, 'listening');
const issuer = `http://${HOST}:${server.address().port}`;
const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });

const programs = ['alice', 'bob', 'late'].map((name) => ({
  client_id: name,
  client_secret: 'secret',
  token_endpoint_auth_method: 'client_secret_post',
  grant_types: ['client_credentials'],
  redirect_uris: [],
  response_types: [],
}));
const forPeople = { grant_types: PERSON_GRANTS, token_endpoint_auth_method: 'none' };
const native = { ...forPeople, application_type: 'native', redirect_uris: [`http://${HOST}/callback`] };

const page = (body) => `<!doctype html><html lang="en"><title>Test issuer</title>${body}</html>`;
const show = (body) => (context, form) => {
  context.type = 'html';
  context.body = page(body(form));
};

const provider = new Provider(issuer, {
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  clients: [
    ...programs,
    { ...native, client_id: 'cli' },
    { ...native, client_id: 'private', client_secret: 'secret', token_endpoint_auth_method: 'client_secret_basic' },
    { ...forPeople, client_id: 'dashboard', redirect_uris: [`http://${HOST}/`] },
    { grant_types: PERSON_GRANTS, client_id: 'private-dashboard', client_secret: 'PLANTED secret', redirect_uris: [`http://${HOST}/`] },
  ],
  scopes: ['openid', 'offline_access', ...API_SCOPES],
  claims: { openid: ['sub'], email: ['email'], profile: ['name', 'preferred_username'] },
  findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ ...options.claims[sub], sub }) }),
  extraTokenClaims: (_context, token) => options.claims[token.accountId],
  clientBasedCORS: (_context, origin) => new URL(origin).hostname === HOST,
  renderError: (context, out) => show(() => `<p>${out.error}</p>`)(context),
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    deviceFlow: {
      enabled: true,
      userCodeInputSource: show((form) => `${form}<button form="op.deviceInputForm">Continue</button>`),
      userCodeConfirmSource: show((form) => `${form}<button form="op.deviceConfirmForm">Continue</button>`),
      successSource: show(() => '<p>Signed in</p>'),
    },
    registration: { enabled: options.registration },
    revocation: { enabled: true },
    rpInitiatedLogout: {
      logoutSource: show((form) => `${form}<button form="op.logoutForm" name="logout" value="yes">Sign out</button>`),
      postLogoutSuccessSource: show(() => '<p>Signed out</p>'),
    },
    resourceIndicators: {
      enabled: true,
      defaultResource: (_context, _client, oneOf) => oneOf ?? options.defaultResource,
      useGrantedResource: () => true,
      getResourceServerInfo: (_context, audience) => ({ audience, scope: API_SCOPES.join(' '), accessTokenFormat: 'jwt' }),
    },
  },
  formats: {
    customizers: {
      jwt(_context, token, { payload }) {
        if (token.clientId === 'late' || token.accountId === 'late') payload.exp = payload.iat - 600;
      },
    },
  },
  clockTolerance: 0,
  ttl: {
    AccessToken: options.accessTokenSeconds,
    AuthorizationCode: options.codeSeconds,
    ClientCredentials: 600,
    DeviceCode: options.deviceCodeSeconds,
  },
});

// A test's server has a port that the kernel picks, so its address cannot be registered beforehand.
const { redirectUriAllowed } = provider.Client.prototype;
provider.Client.prototype.redirectUriAllowed = function (uri) {
  return this.clientId.endsWith('dashboard') ? new URL(uri).hostname === HOST : redirectUriAllowed.call(this, uri);
};

const events = [];
provider.on('grant.success', ({ oidc }) => events.push(oidc.params.grant_type));
provider.on('grant.error', ({ oidc }, { error }) => events.push(`${oidc.params?.grant_type}: ${error}`));
provider.on('grant.revoked', () => events.push('revoked'));
provider.on('registration_create.success', () => events.push('registered'));

const SIGN_IN = page(`<form method="post"><label>Name <input name="login"></label>
  <button>Sign in</button><button name="deny" value="yes">Deny</button></form>`);

// Asks for a name, which needs no password, and consents to all that the client asks for.
async function interact(request, response) {
  const { prompt, params, session, grantId } = await provider.interactionDetails(request, response);
  const finish = (result) => provider.interactionFinished(request, response, result);
  if (prompt.name === 'consent') {
    const owner = { accountId: session.accountId, clientId: params.client_id };
    const grant = grantId ? await provider.Grant.find(grantId) : new provider.Grant(owner);
    grant.addOIDCScope(prompt.details.missingOIDCScope ?? []);
    for (const [resource, scopes] of Object.entries(prompt.details.missingResourceScopes ?? {})) {
      grant.addResourceScope(resource, scopes);
    }
    return finish({ consent: { grantId: await grant.save() } });
  }
  if (request.method === 'GET') return response.setHeader('content-type', 'text/html').end(SIGN_IN);
  const form = new URLSearchParams(await text(request));
  return finish(form.has('deny') ? { error: 'access_denied' } : { login: { accountId: form.get('login') } });
}

const forTests = {
  '/test/events': () => events,
  '/test/visit': async (request) => visit(issuer, await json(request)),
  '/test/tokens': async (request) => tokensOf(issuer, await json(request)),
};
const standard = provider.callback();
server.on('request', async (request, response) => {
  try {
    if (request.url.startsWith('/interaction/')) await interact(request, response);
    else if (request.url in forTests) response.end(JSON.stringify(await forTests[request.url](request)));
    else standard(request, response);
  } catch (error) {
    response.writeHead(500).end(JSON.stringify({ error: String(error) }));
  }
});
console.log(issuer);
