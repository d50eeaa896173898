// The examples in the docs: a page of another origin, and a script.

import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { expect } from '@playwright/test';
import { buildSync } from 'esbuild';
import { test } from './rig.js';

const docs = readFileSync(new URL('../../../docs/react.md', import.meta.url), 'utf8');
const example = (language) => docs.split(`\`\`\`${language}\n`)[1].split('```')[0];
const [{ text: script }] = buildSync({
  stdin: { contents: example('tsx'), loader: 'tsx', resolveDir: '.' },
  bundle: true,
  jsx: 'automatic',
  write: false,
}).outputFiles;

/** Serves the example on a port of its own, and starts a hub that lists that origin or another. */
async function visit({ page, demo }, isListed) {
  const site = createServer((request, response) =>
    response.end(
      request.url === '/app.js'
        ? app
        : '<!doctype html><meta charset=utf-8><div id=app></div><script src=app.js></script>',
    ),
  );
  await once(site.listen(0, '127.0.0.1').unref(), 'listening');
  const origin = `http://127.0.0.1:${site.address().port}`;
  const hub = await demo('--token', 'ana=her-secret', '--allow-origin', isListed ? origin : 'https://app.example');
  const app = script.replace('http://127.0.0.1:8080', hub.url);
  await page.goto(origin);
  return hub;
}

/** Plain A2A. The token and the content type each make the browser ask first. */
async function streamDirectly(url) {
  const response = await fetch(`${url}/agents/mock/message:stream`, {
    method: 'POST',
    headers: { authorization: 'Bearer her-secret', 'content-type': 'application/json', 'a2a-version': '1.0' },
    body: JSON.stringify({ message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'chunks 3' }] } }),
  });
  return [response.headers.get('content-type'), await response.text()];
}

test('a listed origin uses the hooks, and calls an agent directly', async ({ page, demo }) => {
  const hub = await visit({ page, demo }, true);
  await expect(page.getByRole('heading')).toHaveText('Deployer');
  await page.getByRole('button', { name: 'Deploy' }).click();
  await page.getByRole('button', { name: 'Approve' }).click();
  await expect(page.getByText('TASK_STATE_COMPLETED')).toBeVisible();
  await expect(page.getByText('The release is live on production.')).toBeVisible();
  await page.getByRole('button', { name: 'a2ax: live' }).click();
  await expect(page.getByRole('complementary')).toContainText('runner');

  const [type, events] = await page.evaluate(streamDirectly, hub.url);
  expect(type).toContain('text/event-stream');
  expect(events).toMatch(/"0 ".*"1 ".*"2 ".*TASK_STATE_COMPLETED/s);
});

test('an unlisted origin can do neither', async ({ page, demo }) => {
  const hub = await visit({ page, demo }, false);
  await page.getByRole('button', { name: 'Deploy' }).click();
  await expect(page.getByRole('alert')).toContainText('does not allow this origin');
  await expect(page.getByRole('button', { name: 'a2ax: reconnecting' })).toBeVisible();
  await expect(page.evaluate(streamDirectly, hub.url)).rejects.toThrow('Failed to fetch');
  for (const agent of ['mock', 'deployer']) {
    const headers = { authorization: 'Bearer her-secret', 'a2a-version': '1.0' };
    expect(await (await fetch(`${hub.url}/agents/${agent}/tasks`, { headers })).json()).toMatchObject({ totalSize: 0 });
  }
});

test('a script sends, answers and exits by itself', async ({ demo }) => {
  const hub = await demo('--token', 'ana=her-secret');
  const code = example('js').replace('http://127.0.0.1:8080', hub.url);
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', code]);
  expect(stdout).toBe('The release is live on production.\n');
});
