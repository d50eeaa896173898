// Real a2ax processes for the tour. `A2AX` names the binary, which is otherwise the debug build.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { test as base, expect } from '@playwright/test';

export const BINARY = process.env.A2AX ?? fileURLToPath(new URL('../../../target/debug/a2ax', import.meta.url));

/** A server that has said `ready`. It keeps its address and its files when it is started again. */
export class Served {
  #home = mkdtempSync(join(tmpdir(), 'a2ax-tour-'));
  #child;

  constructor(words, ready) {
    Object.assign(this, { words, ready });
  }

  async start() {
    const listen = this.url ? new URL(this.url).host : '127.0.0.1:0';
    const options = { env: { A2AX_HOME: this.#home }, stdio: ['ignore', 'ignore', 'pipe'] };
    this.#child = spawn(BINARY, this.words.toSpliced(1, 0, '--listen', listen), options);
    const said = await new Promise((resolve, reject) => {
      let text = '';
      this.#child.on('error', reject).on('close', () => reject(new Error(`a2ax stopped: ${text}`)));
      this.#child.stderr.on(
        'data',
        (more) => this.ready.test(text) || (this.ready.test((text += more)) && resolve(text)),
      );
    });
    this.url = said.match(/Serving .* at (\S+)/)[1];
    [, this.link, this.token] = said.match(/dashboard: ([^#\s]+(?:#token=(\S+))?)/) ?? [];
    return this;
  }

  async kill() {
    if (this.#child.kill('SIGKILL')) await once(this.#child, 'exit');
  }

  reload() {
    this.#child.kill('SIGHUP');
  }

  async remove() {
    await this.kill();
    rmSync(this.#home, { recursive: true });
  }

  /** Sends as any A2A client would, and gives the task once it has ended or paused, or the direct reply. */
  async send(agent, text, token = this.token, contextId = undefined) {
    const message = { messageId: crypto.randomUUID(), contextId, role: 'ROLE_USER', parts: [{ text }] };
    const response = await fetch(`${this.url}/agents/${agent}/message:send`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', 'a2a-version': '1.0' },
      body: JSON.stringify({ message }),
    });
    const body = await response.json();
    if (!response.ok) throw new Error(JSON.stringify(body));
    return body.task ?? body.message;
  }
}

export const startMock = (...flags) => new Served(['mock', ...flags], /Try: .*\n/).start();
const BANK = fileURLToPath(new URL('bank.js', import.meta.url));

export const startBank = () =>
  new Served(
    ['serve', '--token', 'hub=bank-secret', '--json-lines', '--', process.execPath, BANK],
    /Try: .*\n/,
  ).start();
export const bankFlags = (bank) => ['--upstream', `bank=${bank.url}`, '--upstream-token', 'bank=bank-secret'];
export const startDemo = (...flags) => new Served(['demo', ...flags], /dashboard: .*\n/).start();

/** Has `start` start a demo with the callers `ana` and `bob`. Its link and its token are those of the operator `olga`. */
export async function withCallers(start, ...flags) {
  const tokens = ['ana', 'bob', 'olga'].flatMap((name) => ['--token', `${name}=${name}-secret`]);
  const hub = await start(...flags, ...tokens, '--operator', 'olga');
  return Object.assign(hub, { link: `${hub.url}/dashboard/#token=olga-secret`, token: 'olga-secret' });
}

export const test = base.extend({
  /** Starts an empty demo with these flags, and the scripted agent as its upstream `mock`. */
  demo: async ({ page }, use) => {
    const started = [await startMock('--token', 'hub=upstream-secret')];
    const upstream = ['--upstream', `mock=${started[0].url}`, '--upstream-token', 'mock=upstream-secret'];
    await use(async (...flags) => {
      const hub = await startDemo('--empty', ...upstream, ...flags);
      started.push(hub);
      return hub;
    });
    await page.goto('about:blank');
    await Promise.all(started.map((served) => served.remove()));
  },

  /** No step may throw in the page or break its security policy. */
  page: async ({ page }, use) => {
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    await use(page);
    expect(faults).toEqual([]);
  },
});

export async function signIn(page, hub) {
  await page.goto(hub.link);
  await expect(page.getByText('Live', { exact: true })).toBeVisible();
}

/** Sends from the composer, which leads to the task's page. */
export async function compose(page, agent, text, prepare) {
  await page.getByRole('link', { name: 'New task' }).click();
  await page.getByRole('radio', { name: agent }).check();
  await page.getByLabel('Message').fill(text);
  await prepare?.();
  await page.getByRole('button', { name: 'Send' }).click();
}

export const section = (page, name) =>
  page.getByRole('navigation', { name: 'Sections' }).getByRole('link', { name }).click();

export async function enterToken(page, secret) {
  await page.getByLabel('Token or API key').fill(secret);
  await page.keyboard.press('Enter');
}

/** Fails if Tab never gets there. */
export async function tabTo(page, target, key = 'Tab') {
  await target.waitFor();
  const isFocused = () => target.evaluate((element) => element === document.activeElement);
  for (let presses = 0; presses < 40 && !(await isFocused()); presses++) await page.keyboard.press(key);
  expect(await isFocused()).toBe(true);
}

export const stateOf = (page) => page.getByRole('status', { name: 'State' });
