import { readFileSync, writeFileSync } from 'node:fs';
import { expect } from '@playwright/test';
import { compose, enterToken, section, Served, signIn, stateOf, tabTo, test } from './rig.js';

test('a stream survives a reload and a killed hub, with no word lost or repeated', async ({ page, demo }) => {
  const [hub, hosts] = [await demo(), new Set()];
  page.on('request', (request) => hosts.add(new URL(request.url()).host));
  await signIn(page, hub);
  expect(page.url()).not.toContain(hub.token);
  await expect(page.getByText('No tasks yet')).toBeVisible();

  // Long enough that no machine is too slow to interrupt it.
  await compose(page, 'mock', 'burst 9000 10 100');
  const output = page.locator('.output .prose');
  const chunks = async () => (await output.textContent()).match(/\d{8}/g).map(Number);
  const goesOn = async () => {
    const had = (await chunks()).length;
    await expect.poll(async () => (await chunks()).length).toBeGreaterThan(had + 3);
  };
  await goesOn();
  await page.reload();
  await goesOn();
  await hub.kill();
  await expect(page.getByRole('alert')).toContainText('out of reach');
  await expect(stateOf(page)).toHaveText('Working');
  await hub.start();
  await expect(page.getByRole('alert')).toBeHidden();
  await goesOn();
  await expect(page.getByRole('list', { name: 'Timeline' })).toContainText('Taken over after a restart');

  await page.getByRole('button', { name: 'Cancel' }).click();
  await expect(stateOf(page)).toHaveText('Canceled');
  const seen = await chunks();
  expect(seen).toEqual(seen.map((_, index) => index));
  expect([...hosts].filter(Boolean)).toEqual([new URL(hub.url).host]);
});

test("the researcher's work stands apart from its report, and the runner outlasts its network", async ({
  page,
  demo,
}) => {
  const hub = await demo();
  await signIn(page, hub);
  const ran = hub.send('runner', 'Run the tests');
  await compose(page, 'researcher', 'Brief me');
  await expect(page.getByRole('heading', { name: 'How a task survives a bad network' })).toBeVisible();
  await expect(stateOf(page)).toHaveText('Completed');
  await expect(page.getByRole('row')).toHaveCount(5);
  await expect(page.getByRole('img', { name: 'waits.svg' })).toHaveJSProperty('naturalWidth', 640);
  const saved = page.waitForEvent('download');
  await page.getByRole('button', { name: 'Download waits.csv' }).click();
  expect(readFileSync(await (await saved).path(), 'utf8')).toMatch(/^label,milliseconds\nretry 1,200\n/);

  const work = page.locator('.work');
  await expect(work).toContainText(/Thoughts and 2 tool calls.*The manual should cover.*search_manual.*read_page/s);
  await expect(page.locator('.output, .said, .note').filter({ hasText: /should cover|search_manual/ })).toHaveCount(0);
  await work.getByText('search_manual').click();
  await expect(work).toContainText(/Arguments.*"query": "retries".*Result.*"Calling agents"/s);
  await expect(page.getByRole('region', { name: 'Where the time went' })).toContainText(
    /Working.*search_manual\d.*read_page\d.*First text after.*Tokens2 in, \d+ out/,
  );
  await page.getByRole('main').getByRole('link', { name: 'researcher' }).click();
  await expect(page.getByRole('region', { name: 'Tokens' }).getByRole('definition')).toHaveText(['2', /^\d\d+$/]);

  await page.goto(`${hub.url}/dashboard/#/tasks/runner/${(await ran).id}`);
  await expect(page.locator('.output li')).toHaveCount(8);
  await section(page, 'Wire log');
  await page.getByRole('button', { name: 'Trouble' }).click();
  await expect(page.getByRole('row', { name: /runner Stream Dropped/ }).first()).toBeVisible();
  await expect(page.getByRole('row', { name: /GetAgentCard/ })).toHaveCount(0);
});

test('approvals are approved, answered and denied, and the audit says so', async ({ page, demo }) => {
  const hub = await demo();
  await Promise.all([hub.send('deployer', 'Ship it'), hub.send('billing', 'Refund it'), hub.send('mock', 'ask')]);
  await signIn(page, hub);
  await section(page, 'Approvals');
  const card = (agent) => page.getByRole('article').filter({ has: page.getByRole('heading', { name: agent }) });
  await card('billing').getByRole('button', { name: 'Give a code' }).click();
  await card('billing').getByLabel('Code or credential').fill('hunter2');
  await card('billing').getByRole('button', { name: 'Authorize with this' }).click();
  await expect(card('billing')).toBeHidden();
  await card('mock').getByLabel('Reason to deny').fill('not today');
  await card('mock').getByRole('button', { name: 'Deny' }).click();
  await card('deployer').getByRole('link', { name: 'Open the task' }).click();
  await expect(stateOf(page)).toHaveText('Needs input');
  await page.getByRole('button', { name: 'Answer', exact: true }).click();
  await page.getByLabel('Your answer').fill('canary');
  await page.getByRole('button', { name: 'Send the answer' }).click();
  await expect(page.getByText('"instances": 1')).toBeVisible();
  await expect(page.getByRole('list', { name: 'Timeline' }).locator('b')).toHaveText([
    'Working',
    'Needs input',
    'Working',
    'Completed',
  ]);
  await expect(page.getByRole('region', { name: 'Where the time went' })).toContainText('Waiting for a person');

  await section(page, 'Approvals');
  await expect(page.getByText('Nothing is waiting')).toBeVisible();
  await section(page, 'Audit');
  const line = (agent) => page.getByRole('list', { name: 'Audit' }).getByRole('link', { name: agent });
  await expect(line('deployer')).toContainText(/by owner · “canary”Answered/);
  await expect(line('mock')).toContainText(/“not today”Denied/);
  await line('billing').click();
  await expect(page.getByText('The refund is on its way.')).toBeVisible();
  await expect(page.locator('body')).not.toContainText('hunter2');
});

test("an agent's HTML and script stay text, and its files are never pages", async ({ page, demo }) => {
  const hub = await demo();
  await signIn(page, hub);
  const html = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.ran=1"/>';
  await compose(page, 'mock', `echo ${html} [link](javascript:window.ran=1)`, async () => {
    await page.locator('[type=file]').setInputFiles([
      { name: 'page.html', mimeType: 'text/html', buffer: Buffer.from(html) },
      { name: 'image.svg', mimeType: 'image/svg+xml', buffer: Buffer.from(svg) },
    ]);
    await page.getByRole('button', { name: 'Data' }).click();
    await page.getByLabel('Data as JSON').fill('{"n": 9007199254740993}');
  });
  const output = page.locator('.output');
  await expect(output).toContainText(html);
  await expect(output).toContainText('9007199254740993');
  await expect(output.getByRole('img', { name: 'image.svg' })).toHaveAttribute('src', /^data:/);
  await expect(output.locator('script, a, img[src=x]')).toHaveCount(0);
  const saved = page.waitForEvent('download');
  await output.getByRole('button', { name: 'Download page.html' }).click();
  expect(readFileSync(await (await saved).path(), 'utf8')).toBe(html);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
});

test('a link to a task asks for signing in, and shows it only to its caller', async ({ page, demo }) => {
  const hub = await demo('--token', 'ana=ana-secret', '--key', 'bob=bob-secret');
  const { id } = await hub.send('mock', 'echo hers', 'ana-secret');
  await page.goto(`${hub.url}/#/tasks/mock/${id}`);
  await enterToken(page, 'wrong');
  await expect(page.getByRole('alert')).toHaveText('The hub does not know that token.');
  await enterToken(page, ' bob-secret ');
  await expect(page.getByText('No such task')).toBeVisible();
  await expect(page.getByRole('link', { name: 'Audit' })).toHaveCount(0);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await enterToken(page, 'ana-secret');
  await expect(page.locator('.output .prose')).toHaveText('hers');
});

test('a task is sent by keyboard alone, and no view is wider than a phone', async ({ page, demo }) => {
  const hub = await demo();
  await page.setViewportSize({ width: 360, height: 740 });
  await signIn(page, hub);
  await page.keyboard.press('n');
  await expect(page.getByLabel('Message')).toBeFocused();
  await page.keyboard.type(`Refund ${'x'.repeat(200)}`);
  await page.keyboard.press('Control+Enter');
  await expect(stateOf(page)).toHaveText('Needs auth');
  const task = new URL(page.url()).hash;
  for (const view of [
    '#/',
    '#/conversations',
    '#/approvals',
    '#/agents',
    '#/agents/billing',
    '#/new',
    '#/audit',
    '#/wire',
    task,
  ]) {
    await page.goto(`${hub.url}/dashboard/${view}`);
    await expect(page.locator('main .card:not(.loading, .tiles *)').first()).toBeVisible();
    expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBe(360);
  }
  await expect(page.getByRole('button', { name: 'Approve' })).toBeEnabled();
  await expect(page.getByRole('heading', { level: 1 })).toBeFocused();
  await tabTo(page, page.getByRole('button', { name: 'Approve' }));
  await page.keyboard.press('Enter');
  await expect(stateOf(page)).toHaveText('Completed');
});

test('the board filters and pages, and a task of 10,000 chunks arrives whole', async ({ page, demo }) => {
  const hub = await demo();
  await hub.send('mock', 'fail');
  await Promise.all(Array.from({ length: 60 }, (_, index) => hub.send('mock', `echo ${index}`)));
  await signIn(page, hub);
  const rows = page.getByRole('list', { name: 'Tasks' }).getByRole('link');
  await expect(rows).toHaveCount(50);
  await page.getByRole('link', { name: 'Older' }).click();
  await expect(rows).toHaveCount(11);
  await page.getByRole('link', { name: 'Failed 1', exact: true }).click();
  await expect(rows).toHaveText([/fail.*Failed/]);
  await page.getByLabel('Agent', { exact: true }).selectOption('billing');
  await expect(page.getByText('No tasks match')).toBeVisible();

  await compose(page, 'mock', 'say no task for this');
  await expect(stateOf(page)).toHaveText('Replied');
  await compose(page, 'mock', 'burst 10000');
  await expect(stateOf(page)).toHaveText('Completed');
  const expected = Array.from({ length: 10_000 }, (_, index) => String(index).padStart(8, '0').padEnd(32, 'x'));
  expect((await page.locator('.output .prose').textContent()) === expected.join('')).toBe(true);
});

test('a page clears as soon as its token is removed', async ({ page }) => {
  const [token, config] = ['ana.token', 'a2ax.toml'].map((name) => test.info().outputPath(name));
  writeFileSync(token, 'ana-secret');
  writeFileSync(config, "callers.ana.token.file = 'ana.token'\nagents.echo.command = ['/bin/cat']\n");
  const hub = await new Served(['serve', '--config', config], /dashboard is at .*\n/).start();
  try {
    await hub.send('echo', 'for her eyes', 'ana-secret');
    await page.goto(`${hub.url}/dashboard/#token=ana-secret`);
    await expect(page.getByText('for her eyes')).toBeVisible();
    writeFileSync(token, 'another-secret');
    hub.reload();
    await expect(page.getByRole('alert')).toContainText('The hub turned this page away');
    await expect(page.getByText(/for her eyes|echo/)).toHaveCount(0);
  } finally {
    await hub.remove();
  }
});

test('Retry sends a failed task again as a new one', async ({ page, demo }) => {
  const hub = await demo();
  await signIn(page, hub);
  await compose(page, 'mock', 'fail');
  await expect(stateOf(page)).toHaveText('Failed');
  const first = page.url();
  await page.getByRole('button', { name: 'Retry' }).click();
  await expect(page).not.toHaveURL(first);
  await page.getByRole('link', { name: 'All tasks' }).click();
  await expect(page.getByRole('list', { name: 'Tasks' }).getByRole('link')).toHaveText([
    /fail.*Failed/,
    /fail.*Failed/,
  ]);
});

test('a queued task shows as such, and the board shows its queue until it is empty', async ({ page, demo }) => {
  const hub = await demo('--max-runs', '2');
  await signIn(page, hub);
  await compose(page, 'mock', 'slow 1000');
  await expect(stateOf(page)).toHaveText('Working');
  await compose(page, 'mock', 'echo later');
  await expect(stateOf(page)).toHaveText('Queued');
  await page.getByRole('link', { name: 'All tasks' }).click();
  const queues = page.getByRole('list', { name: 'Queues' });
  await expect(queues).toContainText('1 queued for mock');
  await expect(page.getByRole('link', { name: /echo later/ })).toContainText('Queued');
  await page.getByRole('link', { name: /slow 1000/ }).click();
  await page.getByRole('button', { name: 'Cancel' }).click();
  await page.getByRole('link', { name: 'All tasks' }).click();
  await expect(page.getByRole('link', { name: /echo later/ })).toContainText('Completed');
  await expect(queues).toHaveCount(0);
  await page.getByRole('link', { name: /echo later/ }).click();
  await expect(page.getByRole('list', { name: 'Timeline' }).locator('b').first()).toHaveText('Queued');
  await expect(page.getByRole('region', { name: 'Where the time went' })).toContainText(/In the queue.*Working/);
});
