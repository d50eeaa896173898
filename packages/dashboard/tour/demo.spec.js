// The static demo, opened from a file.

import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from '@playwright/test';
import { test } from './rig.js';

let folder;
test.beforeAll(() => {
  folder = mkdtempSync(join(tmpdir(), 'a2ax-demo-'));
  execFileSync(process.execPath, ['demo/build.js', folder]);
});
test.afterAll(() => rmSync(folder, { recursive: true }));

const open = (page) => page.goto(pathToFileURL(join(folder, 'index.html')).href);
const button = (within, name) => within.getByRole('button', { name, exact: true });
const group = (page, name) => page.getByRole('region', { name }).getByRole('listitem');
const card = (page, agent) =>
  page.getByRole('region', { name: 'Inbox' }).getByRole('article').filter({ hasText: agent });

test('the demo runs four agents without a request, and its inbox and devtools work', async ({ page }) => {
  const requested = [];
  page.on('request', (request) => requested.push(new URL(request.url()).protocol));
  await open(page);
  await button(page, 'Run all four').click();
  await expect(group(page, 'Waiting for you')).toHaveCount(2);
  await expect(group(page, 'Finished')).toHaveCount(2);

  await expect(card(page, 'deployer')).toContainText('roll_out');
  await button(card(page, 'deployer'), 'Approve').click();
  await expect(card(page, 'deployer')).toHaveCount(0);
  await button(card(page, 'billing'), 'Give a code').click();
  await card(page, 'billing').getByLabel('Code or credential').fill('424242');
  await button(card(page, 'billing'), 'Authorize with this').click();
  await expect(group(page, 'Finished').filter({ hasText: 'Completed' })).toHaveCount(4);

  await page.getByRole('link', { name: 'Explain how this page' }).click();
  await expect(page.getByRole('main')).toContainText('The stream is cut once on the way. The fleet subscribes again');
  await page.getByRole('link', { name: 'Audit' }).click();
  await expect(page.getByRole('list', { name: 'Audit' }).getByRole('listitem')).toHaveCount(2);
  await expect(page.getByRole('main')).not.toContainText('424242');

  const devtools = page.getByRole('complementary', { name: 'a2ax devtools' });
  await devtools.getByRole('button', { name: 'a2ax: live' }).click();
  await expect(devtools).toContainText(/runner\W+ready/);
  await button(devtools, 'Timeline').click();
  await button(devtools, 'wire').click();
  await expect(devtools.getByText('← SendStreamingMessage failed')).toHaveCount(2);
  await button(devtools, 'stream').click();
  await expect(devtools).toContainText(/researcher\W*stream drop/);
  await button(devtools, 'Cache').click();
  await devtools.getByText('artifact researcher').click();
  await expect(devtools).toContainText('"name": "Report"');
  const entry = devtools.getByRole('group').filter({ hasText: 'card runner' });
  await entry.getByText('card runner').click();
  await expect(entry).toContainText('Is out of reach');

  expect(new Set(requested)).toEqual(new Set(['file:']));
});

test('in the demo, a denied call is declined and a denied question cancels its task', async ({ page }) => {
  await open(page);
  for (const agent of ['deployer', 'billing']) {
    await button(page, `Run ${agent}`).click();
    await card(page, agent).getByRole('button', { name: /^Deny/ }).click();
    await expect(card(page, agent)).toHaveCount(0);
  }
  await expect(group(page, 'Finished').filter({ hasText: 'billing' })).toContainText('Canceled');
  await page.getByRole('link', { name: 'Ship checkout' }).click();
  await expect(page.getByRole('main')).toContainText('Nothing was rolled out.');
});
