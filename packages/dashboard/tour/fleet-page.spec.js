// The docs' page with its provider changed for the docs' fleet, and nothing else.

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect } from '@playwright/test';
import { buildSync } from 'esbuild';
import { test } from './rig.js';

const docs = readFileSync(new URL('../../../docs/react.md', import.meta.url), 'utf8');
const [, hubPage, provider] = docs.split('```tsx\n').map((rest) => rest.split('```')[0]);
const contents =
  provider + hubPage.replace('<HubProvider hub={hub}>', '<Agents>').replace('</HubProvider>', '</Agents>');
const HTML = '<!doctype html><meta charset=utf-8><div id=app></div><script src=app.js></script>';

test("the docs' page runs over a fleet, and its approval survives a reload", async ({ page, demo }) => {
  const site = createServer((request, response) => response.end(request.url === '/app.js' ? app : HTML));
  await once(site.listen(0, '127.0.0.1').unref(), 'listening');
  const origin = `http://127.0.0.1:${site.address().port}`;
  const agents = await demo('--token', 'ana=her-secret', '--allow-origin', origin);
  const stdin = { contents: contents.replaceAll('http://127.0.0.1:8080', agents.url), loader: 'tsx', resolveDir: '.' };
  const app = buildSync({ stdin, bundle: true, jsx: 'automatic', write: false }).outputFiles[0].text;
  const paths = [];
  page.on('request', (request) => paths.push(new URL(request.url()).pathname));

  await page.goto(origin);
  await expect(page.getByRole('heading')).toHaveText('Deployer');
  await page.getByRole('button', { name: 'Deploy' }).click();
  await page.getByRole('button', { name: 'Approve' }).click();
  await expect(page.getByText(/TASK_STATE_COMPLETED.*The release is live on production/s)).toBeVisible();

  await page.getByRole('button', { name: 'Deploy' }).click();
  await expect(page.getByRole('button', { name: 'Approve' })).toBeVisible();
  await page.reload();
  await page.getByRole('button', { name: 'Approve' }).click();
  await page.getByRole('button', { name: 'a2ax: live' }).click();
  await page.getByRole('button', { name: 'Timeline' }).click();
  await expect(page.getByRole('complementary')).toContainText('task-status TASK_STATE_COMPLETED');
  expect(paths.filter((path) => path.startsWith('/api/'))).toEqual([]);
});
