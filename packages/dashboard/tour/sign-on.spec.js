// Single sign-on, against oidc-provider. `e2e/peers/README.md` describes that issuer.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect } from '@playwright/test';
import { enterToken, section, Served, test as base } from './rig.js';

const PEERS = fileURLToPath(new URL('../../../e2e/peers/peers', import.meta.url));
const BANK = fileURLToPath(new URL('bank.js', import.meta.url));
const CLAIMS = { '7f3a': { email: 'olga@example.com', realm_access: { roles: ['approver'] } } };

async function startIssuer(options) {
  const env = { ...process.env, OIDC_OPTIONS: JSON.stringify({ claims: CLAIMS, ...options }) };
  const child = spawn(PEERS, ['serve', 'oidc', '0'], { env, stdio: ['ignore', 'pipe', 'ignore'] });
  for await (const url of createInterface(child.stdout)) {
    if (!url.startsWith('http://')) continue;
    child.stdout.resume();
    const events = async () => (await fetch(`${url}/test/events`)).json();
    return { url, events, stop: async () => child.kill('SIGKILL') && once(child, 'exit') };
  }
  throw new Error('try `e2e/peers/peers serve oidc 0`');
}

const test = base.extend({
  /** Starts an issuer with these options, and a hub with the caller `ana` whose dashboard is its client. */
  start: async ({ page }, use) => {
    const folder = mkdtempSync(join(tmpdir(), 'a2ax-sign-on-'));
    let issuer, hub;
    await use(async (options = {}, client = '') => {
      issuer = await startIssuer(options);
      const file = `
        agents.bank = { command = ${JSON.stringify([process.execPath, BANK])}, json_lines = true }
        [jwt]
        issuer = "${issuer.url}"
        audience = "urn:hub"
        name_claim = "email"
        operator_claims = { realm_access.roles = "approver" }
        [jwt.dashboard]
        client_id = "dashboard"
        ${client}`;
      writeFileSync(join(folder, 'a2ax.toml'), file);
      const words = ['serve', '--config', join(folder, 'a2ax.toml'), '--token', 'ana=ana-secret'];
      hub = await new Served(words, /dashboard is at .*\n/).start();
      return { issuer, hub, dashboard: `${hub.url}/dashboard/` };
    });
    await page.goto('about:blank');
    await Promise.all([hub?.remove(), issuer?.stop()]);
    rmSync(folder, { recursive: true });
  },
});

const leave = (page) => page.getByRole('button', { name: 'Continue with 127.0.0.1' }).click();
const live = (page) => page.getByText('Live', { exact: true });
const count = (events, name) => events.filter((event) => event === name).length;

async function signOn(page, address, person = '7f3a') {
  await page.goto(address);
  await leave(page);
  await page.getByLabel('Name').fill(person);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

/** Has the issuer's scripted person finish what the page starts, and gives the address that they are sent back to. */
async function replyFor(page, issuer, person) {
  await leave(page);
  await page.getByLabel('Name').waitFor();
  const url = page.authorizations.at(-1);
  const visit = await fetch(`${issuer.url}/test/visit`, { method: 'POST', body: JSON.stringify({ url, person }) });
  return new URL((await visit.json()).redirect);
}

test('an operator signs on from a link to an approval, the audit names her, and signing out revokes', async ({
  page,
  start,
}) => {
  const { issuer, hub, dashboard } = await start();
  const task = await hub.send('bank', 'pay the rent', 'ana-secret');
  const listed = await fetch(`${hub.url}/api/approvals`, { headers: { authorization: 'Bearer ana-secret' } });
  const link = `${dashboard}#/approvals/${(await listed.json()).prompts[0].approval.id}`;
  expect(task.status.state).toBe('TASK_STATE_INPUT_REQUIRED');

  const finished = page.waitForResponse('**/api/sign-in/finish');
  await signOn(page, link);
  const tokens = await (await finished).json();
  await page.getByRole('button', { name: 'Approve', exact: true }).waitFor();
  expect(page.url()).toBe(link);
  await page.getByRole('button', { name: 'Approve', exact: true }).click();
  await section(page, 'Audit');
  await expect(page.getByRole('list', { name: 'Audit' })).toContainText('user:olga@example.com');

  await page.reload();
  await expect(live(page)).toBeVisible();
  const shown = (await page.content()) + (await page.evaluate(() => JSON.stringify([localStorage, sessionStorage])));
  for (const token of [tokens.accessToken, tokens.refreshToken]) expect(shown).not.toContain(token);

  await page.getByRole('button', { name: 'Sign out' }).click();
  await expect.poll(issuer.events).toEqual(['authorization_code', 'revoked']);
  await enterToken(page, 'ana-secret');
  await expect(live(page)).toBeVisible();
});

test('three tabs renew one rotating token without a gap, until the issuer ends the grant', async ({
  page,
  context,
  start,
}) => {
  const { issuer, hub, dashboard } = await start({ accessTokenSeconds: 2 });
  const spent = page.waitForResponse('**/api/sign-in/finish');
  await signOn(page, dashboard);
  const { refreshToken } = await (await spent).json();
  await expect(live(page)).toBeVisible();
  const tabs = [page, await context.newPage(), await context.newPage()];
  for (const tab of tabs.slice(1)) await tab.goto(dashboard);
  for (const tab of tabs) {
    await expect(live(tab)).toBeVisible();
    await tab.evaluate(() => {
      const look = () => (globalThis.sawOutage ||= !!document.querySelector('.outage'));
      new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
    });
  }

  const before = count(await issuer.events(), 'refresh_token');
  await expect.poll(async () => count(await issuer.events(), 'refresh_token')).toBeGreaterThan(before + 3);
  await hub.send('bank', 'pay the rent', 'ana-secret');
  for (const tab of tabs) {
    await expect(tab.getByText('pay the rent')).toBeVisible();
    expect(await tab.evaluate(() => globalThis.sawOutage)).toBeFalsy();
  }
  expect(new Set(await issuer.events())).toEqual(new Set(['authorization_code', 'refresh_token']));

  const replay = await fetch(`${hub.url}/api/sign-in/renew`, {
    method: 'POST',
    body: JSON.stringify({ refreshToken }),
  });
  expect(replay.status).toBe(401);
  for (const tab of tabs) {
    await expect(tab.getByRole('button', { name: 'Sign in again' })).toBeVisible();
    await expect(tab.getByText('pay the rent')).toBeHidden();
  }
});

test("a wrong, replayed or someone else's reply signs nobody in", async ({ page, context, start }) => {
  const { issuer, dashboard } = await start();
  const stranger = await context.newPage();
  for (const tab of [page, stranger]) {
    tab.authorizations = [];
    tab.on('request', (request) => request.url().includes('/auth?') && tab.authorizations.push(request.url()));
    await tab.goto(dashboard);
  }
  const refuses = async (reply, why) => {
    await page.goto(reply.href);
    await expect(page.getByRole('alert')).toContainText(why);
    expect(page.url()).toBe(dashboard);
  };
  const changed = (reply, name, value) => {
    const copy = new URL(reply);
    copy.searchParams.set(name, value);
    return copy;
  };

  const strangers = await replyFor(stranger, issuer, 'mallory');
  await refuses(strangers, 'not started in this tab');
  await replyFor(page, issuer, 'bo');
  await refuses(strangers, 'not started in this tab');
  const stolenCode = strangers.searchParams.get('code');
  await refuses(changed(await replyFor(page, issuer, 'bo'), 'code', stolenCode), 'no longer takes this sign-in');
  await refuses(changed(await replyFor(page, issuer, 'bo'), 'iss', 'https://other.example'), "not from this hub's");
  await refuses(await replyFor(page, issuer, undefined), 'access_denied');
  await refuses(await replyFor(page, issuer, 'late'), 'the token has expired');

  const good = await replyFor(page, issuer, 'bo');
  await page.goto(good.href);
  await expect(page.getByText(`${issuer.url}#bo`)).toBeVisible();
  await page.getByRole('button', { name: 'Sign out' }).click();
  await refuses(good, 'not started in this tab');
});

test('an issuer whose tokens are not for the hub is named as the cause', async ({ page, start }) => {
  const { dashboard } = await start({}, 'parameters = {}');
  await signOn(page, dashboard);
  await expect(page.getByRole('alert')).toContainText('it is not a JWT');
});
