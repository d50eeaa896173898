// A page in Chromium, and a real agent on another origin.

import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { test } from 'node:test';
import { chromium } from '@playwright/test';
import { HUNG, listen, startPeer } from './servers.js';

/** It loads the installed files as they are, without a bundler. */
const PAGE = `<!doctype html><script type="module">
  import * as a2ax from '/node_modules/@a2ax/client/dist/index.js';
  window.a2ax = a2ax;
  window.createFleet = (agent) => a2ax.Fleet.create({ agents: { a: agent }, storage: a2ax.browserStorage('test') });
</script>`;

function site() {
  return createServer(async ({ url }, reply) => {
    if (!url.endsWith('.js')) return reply.writeHead(200, { 'content-type': 'text/html' }).end(PAGE);
    reply.writeHead(200, { 'content-type': 'text/javascript' }).end(await readFile(`.${new URL(url, 'x:/').pathname}`));
  });
}

/**
 * Stands in front of an agent, adds CORS for the methods in `allowed`, and can cut the open replies.
 * `spoil` ends each request that has a body, in place of the agent.
 */
function gateway(agent, allowed, spoil) {
  const open = new Set();
  const server = createServer((incoming, reply) => {
    const method = incoming.headers['access-control-request-method'] ?? incoming.method;
    const cors = allowed.includes(method) && {
      'access-control-allow-origin': '*',
      'access-control-allow-headers': '*',
    };
    if (incoming.method === 'OPTIONS') return reply.writeHead(204, { ...cors }).end();
    if (spoil && incoming.headers['content-length'] > 0) return spoil(reply);
    const forwarded = request(agent + incoming.url, { method, headers: incoming.headers }, async (response) => {
      if (method !== 'GET')
        return response.pipe(reply.writeHead(response.statusCode, { ...response.headers, ...cors }));
      const card = Buffer.concat(await response.toArray()).toString();
      reply.writeHead(response.statusCode, { 'content-type': 'application/json', ...cors });
      reply.end(card.replaceAll(agent, `http://${incoming.headers.host}`));
    });
    incoming.pipe(forwarded).on('error', () => reply.destroy());
    open.add(reply);
    reply.on('close', () => {
      open.delete(reply);
      forwarded.destroy();
    });
  });
  return Object.assign(server, { cut: () => open.forEach((reply) => reply.destroy()) });
}

test('a page calls an agent on another origin', { timeout: HUNG }, async (t) => {
  const executablePath = process.env.CHROMIUM ?? execSync('command -v chromium', { encoding: 'utf8' }).trim();
  const [peer, home, browser] = await Promise.all([
    startPeer(t, 'js10'),
    listen(t, site()),
    chromium.launch({ executablePath }),
  ]);
  t.after(() => browser.close());
  const allowing = gateway(peer, ['GET', 'POST']);
  const agent = await listen(t, allowing);
  const errors = [];
  async function openPage(context) {
    const page = await (context ?? (await browser.newContext())).newPage();
    page.on('pageerror', (error) => errors.push(error));
    await page.goto(home);
    return page;
  }

  await t.test('the module is fetched only for a fleet', async () => {
    const page = await openPage();
    const isLoaded = () => performance.getEntriesByType('resource').some(({ name }) => name.endsWith('/module.js'));
    await page.evaluate((url) => void window.a2ax.createHub({ url }), home);
    assert.equal(await page.evaluate(isLoaded), false);
    await page.evaluate(async (agent) => void (await window.createFleet(agent)), agent);
    assert.equal(await page.evaluate(isLoaded), true);
  });

  await t.test('a task is whole after a stream cut and a reload', async () => {
    const chunks = 160;
    const page = await openPage();
    await page.exposeFunction('cut', allowing.cut);
    const before = await page.evaluate(
      async ([agent, chunks]) => {
        const fleet = await window.createFleet(agent);
        const handle = await fleet.send('a', `chunks ${chunks}`);
        const isResumed = () => fleet.timeline().some(({ change }) => change === 'resubscribe');
        let text = '';
        for await (const { artifactUpdate } of handle.events()) {
          if (!artifactUpdate) continue;
          if (!text) await window.cut();
          text = handle.snapshot().task.artifacts.map(window.a2ax.partsText).join('');
          if (isResumed()) return { text, state: handle.state };
        }
      },
      [agent, chunks],
    );
    const whole = Array.from({ length: chunks }, (_, index) => `${index} `).join('');
    assert.equal(before.state, 'TASK_STATE_WORKING');
    assert.ok(whole.startsWith(before.text));

    await page.reload();
    const answer = await page.evaluate(async (agent) => {
      const fleet = await window.createFleet(agent);
      const [task] = await fleet.tasks();
      return (await fleet.task(task)).answer();
    }, agent);
    assert.equal(answer, whole);
  });

  await t.test('an approval outlasts its tab, and one of two tabs decides it', async () => {
    const context = await browser.newContext();
    const first = await openPage(context);
    await first.evaluate(async (agent) => (await (await window.createFleet(agent)).send('a', 'ask')).settled(), agent);
    await first.close();

    const tabs = [await openPage(context), await openPage(context)];
    for (const tab of tabs) {
      await tab.evaluate(async (agent) => {
        window.fleet = await window.createFleet(agent);
        [window.approval] = await window.fleet.approvals.list();
      }, agent);
    }
    const decide = async (colour) => {
      const { fleet, approval } = window;
      const refusal = await fleet.approvals.approve(approval.id, colour).catch((error) => error.code);
      return refusal ?? (await fleet.task(approval)).answer();
    };
    const results = await Promise.all([tabs[0].evaluate(decide, 'red'), tabs[1].evaluate(decide, 'blue')]);
    assert.match(results.join(), /^(got red,not-open|not-open,got blue)$/);
  });

  await t.test('a call that CORS blocks says so, and one that fails otherwise is told apart', async (t) => {
    const page = await openPage();
    const failure = (agent) =>
      page.evaluate(async (agent) => {
        const { name, message } = await (await window.createFleet(agent)).send('a', 'echo x').catch((error) => error);
        return `${name}: ${message}`;
      }, agent);
    for (const allowed of [[], ['GET']]) {
      const text = await failure(await listen(t, gateway(peer, allowed)));
      assert.match(text, new RegExp(`^CorsError: .*CORS does not allow ${home}`));
    }
    for (const spoil of [(reply) => reply.destroy(), (reply) => reply.writeHead(502).end()]) {
      const text = await failure(await listen(t, gateway(peer, ['GET', 'POST'], spoil)));
      assert.match(text, /^CallError: (?!.*CORS)/);
    }
    const down = createServer();
    const url = await listen(t, down);
    await new Promise((closed) => down.close(closed));
    assert.match(await failure(url), /^CallError: .*its server is down/);
  });

  assert.deepEqual(errors, []);
});
