// Installs the tarball in new Vite and Next.js projects that have no bundler settings, and uses their pages in Chromium,
// both in development and as built. It fetches the two from the registry, so it runs only as
// `e2e/typescript bundlers`.

import assert from 'node:assert/strict';
import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { chromium, expect } from '@playwright/test';
import { startDemo, startMock } from '../../dashboard/tour/rig.js';
import { PACKAGES, run } from '../support.js';

const REACT = ['react@19.3.1', 'react-dom@19.3.1'];
const BUNDLERS = {
  vite: { version: '8.4.6', modes: ['dev', 'preview'], hostFlag: '--host', ready: /Local/ },
  next: { version: '16.5.3', modes: ['dev', 'start'], hostFlag: '--hostname', ready: /Ready/ },
};
const SLOW = { timeout: 240_000 };

process.env.NEXT_TELEMETRY_DISABLED = '1';
const folder = mkdtempSync(join(tmpdir(), 'a2ax-bundlers-'));
let tarball, browser, mock, hub, port, origin, pieceOfModule;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

before(async () => {
  const packed = run(PACKAGES, 'npm', 'pack', '-w', 'client', '--silent', '--json', '--pack-destination', folder);
  tarball = join(folder, JSON.parse(packed)[0].filename);
  [, pieceOfModule] = readFileSync(join(PACKAGES, 'client/dist/fleet/module.js'), 'utf8').match(/packed = '(.{200})/);
  port = await freePort();
  origin = `http://127.0.0.1:${port}`;
  mock = await startMock('--allow-origin', origin);
  hub = await startDemo('--empty', '--upstream', `mock=${mock.url}`, '--allow-origin', origin);
  const executablePath = process.env.CHROMIUM ?? execSync('command -v chromium', { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath });
});

after(async () => {
  await Promise.all([browser?.close(), mock?.remove(), hub?.remove()]);
  rmSync(folder, { recursive: true });
});

/** Sends, answers and reads the result. Gives whether the page fetched the WebAssembly module. */
async function use(path) {
  const page = await browser.newPage();
  const faults = [];
  const scripts = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => line.type() === 'error' && faults.push(line.text()));
  page.on('response', (response) => {
    if (response.request().resourceType() === 'script') scripts.push(response.text());
  });
  try {
    await page.goto(origin + path, SLOW);
    await expect(page.getByRole('heading')).toHaveText('Connected', SLOW);
    await page.getByRole('button', { name: 'Send' }).click();
    await page.getByRole('button', { name: 'Answer' }).click();
    await expect(page.getByRole('status')).toHaveText('got blue', SLOW);
    assert.deepEqual(faults, []);
    return (await Promise.all(scripts)).some((text) => text.includes(pieceOfModule));
  } finally {
    await page.close();
  }
}

for (const [name, { version, modes, hostFlag, ready }] of Object.entries(BUNDLERS)) {
  describe(name, () => {
    const project = join(folder, name);
    const command = join(project, 'node_modules/.bin', name);

    before(() => {
      for (const files of [name, 'both']) cpSync(new URL(files, import.meta.url), project, { recursive: true });
      const addresses = `export const mock = '${mock.url}', hub = { url: '${hub.url}', token: '${hub.token}' };`;
      writeFileSync(join(project, 'addresses.js'), addresses);
      writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }');
      const quietly = ['--no-audit', '--no-fund', '--ignore-scripts'];
      run(project, 'npm', 'install', ...quietly, tarball, `${name}@${version}`, ...REACT);
      run(project, command, 'build');
    });

    for (const mode of modes) {
      describe(mode, () => {
        let server;
        before(async () => {
          // `next dev` asks the registry for its newest version, and here gets the mock's 404.
          const env = { ...process.env, npm_config_registry: mock.url };
          // A group of its own, since Next.js serves from a child.
          server = spawn(command, [mode, hostFlag, '127.0.0.1', '--port', port], { cwd: project, env, detached: true });
          await new Promise((resolve, reject) => {
            let said = '';
            server.on('close', () => reject(new Error(`${name} stopped: ${said}`)));
            for (const stream of [server.stdout, server.stderr])
              stream.on('data', (more) => ready.test((said += more)) && resolve());
          });
        });
        after(async () => {
          process.kill(-server.pid, 'SIGKILL');
          await once(server, 'close');
        });

        test('a page calls an agent on another origin', async () => assert.equal(await use('/'), true));
        test('a page that uses only a hub does not load the module', async () =>
          assert.equal(await use('/hub'), false));
        if (name !== 'next') return;

        const html = async (path) => (await fetch(origin + path)).text();
        test('the server renders the hooks', async () => {
          for (const path of ['/', '/hub']) assert.match(await html(path), /<h1>Loading<\/h1>/);
        });
        test('a server component calls an agent', async () => {
          assert.match(await html('/server'), /<output>from the server<\/output>/);
        });
      });
    }
  });
}
