// A real n8n with this package installed from its tarball, driven through the API that its editor uses.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { answers, folder, pack, prepare, start, twoFreePorts, until } from '../../../e2e/hosts/support.mjs';

const OFF = [
  'SECURE_COOKIE',
  'DIAGNOSTICS_ENABLED',
  'VERSION_NOTIFICATIONS_ENABLED',
  'VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED',
  'TEMPLATES_ENABLED',
  'DYNAMIC_BANNERS_ENABLED',
  'LICENSE_AUTO_RENEW_ENABLED',
  'VERIFIED_PACKAGES_ENABLED',
];

export const node = (name, type, typeVersion, parameters, rest) => ({
  id: randomUUID(),
  name,
  type,
  typeVersion,
  position: [0, 0],
  parameters,
  ...rest,
});

/** Connects each node's first output to the next node. */
export const inLine = (nodes) =>
  Object.fromEntries(
    nodes.slice(1).map((next, index) => [nodes[index].name, { main: [[{ node: next.name, type: 'main', index: 0 }]] }]),
  );

export async function startN8n() {
  const home = folder();
  const nodes = join(home, '.n8n/nodes');
  mkdirSync(nodes, { recursive: true });
  await prepare('npm', ['install', '--prefix', nodes, '--no-audit', '--no-fund', await pack('n8n-nodes-a2ax')]);

  const port = await twoFreePorts();
  const url = `http://127.0.0.1:${port}`;
  const log = process.env.N8N_TEST_LOG ? openSync(process.env.N8N_TEST_LOG, 'w') : 'ignore';
  const options = {
    stdio: ['ignore', log, log],
    env: {
      ...Object.fromEntries(OFF.map((name) => [`N8N_${name}`, 'false'])),
      N8N_DISABLED_MODULES: 'mcp-registry,instance-ai',
      N8N_USER_FOLDER: home,
      N8N_LISTEN_ADDRESS: '127.0.0.1',
      N8N_HOST: '127.0.0.1',
      N8N_PORT: port,
      N8N_RUNNERS_BROKER_PORT: port + 1,
    },
  };
  let server = start('n8n', ['start'], options);
  await answers(`${url}/healthz/readiness`);

  // Until its routes are mounted, n8n answers with a page or a 404.
  const owner = { email: 'owner@example.com', firstName: 'Test', lastName: 'Owner', password: 'Password-1' };
  const headers = { 'content-type': 'application/json' };
  headers.cookie = await until('n8n to take an owner', async () => {
    const response = await fetch(`${url}/rest/owner/setup`, { method: 'POST', headers, body: JSON.stringify(owner) });
    return response.headers.getSetCookie()[0]?.split(';')[0];
  });

  async function api(path, body) {
    const response = await fetch(`${url}/rest/${path}`, {
      method: body ? 'POST' : 'GET',
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return (await response.json()).data;
  }

  return {
    url,
    home,
    api,
    /** Kills n8n and starts it again. Its webhooks come back some time after. */
    async restart() {
      server.ref();
      server.kill('SIGKILL');
      await once(server, 'exit');
      server = start('n8n', ['start'], options);
    },
    get: (path) => fetch(`${url}/${path}`, { headers }),
    async credential(data, type = 'a2aApi') {
      const { id, name } = await api('credentials', { name: randomUUID(), type, data });
      return { [type]: { id, name } };
    },
    save: (workflow) => api('workflows', { name: randomUUID(), settings: { executionOrder: 'v1' }, ...workflow }),
    async publish(workflow) {
      const { id, versionId } = await this.save(workflow);
      await api(`workflows/${id}/activate`, { versionId });
      return id;
    },
    /** The record of an execution, once it has ended. n8n stores it as a flat list of its values. */
    ended: (id) =>
      until('the execution to end', async () => {
        const { status, data } = await api(`executions/${id}`);
        return !['new', 'running'].includes(status) && { status, values: JSON.parse(data) };
      }),
  };
}
