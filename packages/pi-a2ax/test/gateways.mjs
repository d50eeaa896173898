// Mocks of the two gateways. Nacos cannot be installed for a test, and a2ax's own suite covers a real LiteLLM.
import { text } from 'node:stream/consumers';
import { listen } from '../../../e2e/hosts/support.mjs';

export function nacos(password, agents) {
  return listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://nacos');
    const answer = (body) => response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (pathname === '/nacos/v3/auth/user/login') {
      const login = new URLSearchParams(await text(request));
      if (login.get('username') === 'me' && login.get('password') === password)
        return answer({ accessToken: 'session', tokenTtl: 18_000 });
    } else if (request.headers.authorization === 'Bearer session' && searchParams.get('namespaceId') === 'team') {
      const name = searchParams.get('agentName');
      const page = { pagesAvailable: 1, pageItems: Object.keys(agents).map((name) => ({ name })) };
      return answer({ code: 0, data: pathname.endsWith('/list') ? page : { name, url: agents[name] } });
    }
    response.writeHead(403).end();
  });
}

/** It takes the bearer token in its `key`, and each of its `names` answers "hello". */
export async function litellm(key, names) {
  const server = await listen(async (request, response) => {
    if (request.headers.authorization !== `Bearer ${server.key}`) return response.writeHead(401).end();
    response.setHeader('content-type', 'application/json');
    if (request.url === '/v1/agents') return response.end(JSON.stringify(names.map((agent_name) => ({ agent_name }))));
    const url = server.url + request.url.replace(/\/\.well-known.*/, '');
    if (request.method === 'GET')
      return response.end(JSON.stringify({ name: 'Behind a gateway', url, protocolVersion: '0.3.0' }));
    const result = { kind: 'message', messageId: 'm', role: 'agent', parts: [{ kind: 'text', text: 'hello' }] };
    response.end(JSON.stringify({ jsonrpc: '2.0', id: JSON.parse(await text(request)).id, result }));
  });
  return Object.assign(server, { key });
}
