// Measures the dashboard with 10,000 tasks and with 10,000 chunks: `node tour/measure.js`.

import { chromium } from '@playwright/test';
import config from '../playwright.config.js';
import { startDemo, startMock } from './rig.js';

const mock = await startMock();
const hub = await startDemo('--empty', '--upstream', `mock=${mock.url}`);
const browser = await chromium.launch(config.use.launchOptions);
const page = await browser.newPage({ viewport: config.use.viewport });

/** How long the action takes, and how long the page's main thread was ever blocked meanwhile. */
async function measure(name, action) {
  await page.evaluate(() => (window.blocks = []));
  const began = performance.now();
  await action();
  const [took, blocks] = [Math.round(performance.now() - began), await page.evaluate(() => window.blocks)];
  console.log(`${name}: ${took} ms; ${blocks.length} blocks over 50 ms, the longest ${Math.max(0, ...blocks)} ms`);
}

const seen = (selector, text) =>
  page.waitForFunction(
    ([selector, text]) => document.querySelector(selector)?.textContent.includes(text),
    [selector, text],
    {
      timeout: 120_000,
    },
  );

async function stream(name, text) {
  await page.goto(`${hub.url}/dashboard/#/agents/mock`);
  await page.getByLabel('Message').fill(text);
  await measure(`${name}, streaming`, () =>
    page.keyboard.press('Control+Enter').then(() => seen('[aria-label=State]', 'Completed')),
  );
  await measure(`${name}, loaded anew`, () => page.reload().then(() => seen('[aria-label=State]', 'Completed')));
}

try {
  await page.addInitScript(() => {
    window.blocks = [];
    const note = (list) => window.blocks.push(...list.getEntries().map(({ duration }) => duration));
    new PerformanceObserver(note).observe({ type: 'longtask' });
  });
  await page.goto(hub.link);
  await seen('.empty', 'No tasks yet');
  let sent = 0;
  const send = async () => {
    while (sent < 10_000) await hub.send('mock', ++sent % 10 ? `echo ${sent}` : 'fail');
  };
  await measure('board, while 10,000 tasks arrive', () => Promise.all(Array.from({ length: 16 }, send)));
  await measure('board, loaded anew', () => page.reload().then(() => seen('.tiles', '10,000')));
  await measure('board, another filter', () =>
    page.goto(`${hub.url}/dashboard/#/tasks?show=failed`).then(() => seen('.pager', 'of 1,000')),
  );
  await stream('10,000 chunks at once', 'burst 10000');
  await stream('10,000 chunks, 1 ms apart', 'burst 10000 32 1');
} finally {
  await Promise.all([browser.close(), hub.remove(), mock.remove()]);
}
