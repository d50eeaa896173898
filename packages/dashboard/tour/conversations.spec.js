import { writeFileSync } from 'node:fs';
import { expect } from '@playwright/test';
import { compose, enterToken, section, Served, signIn, stateOf, tabTo, test, withCallers } from './rig.js';

const message = (page) => page.getByLabel('Message', { exact: true });
const searchField = (page) => page.getByRole('searchbox');
const turns = (page) => page.locator('.turn');
const rows = (page, name) => page.getByRole('list', { name }).getByRole('link');
const width = (page) => page.evaluate(() => document.documentElement.scrollWidth);

async function say(page, text) {
  await message(page).fill(text);
  await page.getByRole('button', { name: 'Send', exact: true }).click();
  await expect(page.locator('.asked').last()).toHaveText(text);
  await expect(message(page)).toBeEmpty();
}

async function search(page, text) {
  await searchField(page).fill(text);
  await page.keyboard.press('Enter');
}

test('a conversation of replies, tasks and a decision reads as one thread, and is found again', async ({
  page,
  demo,
}) => {
  const hub = await demo();
  await hub.send('mock', 'echo something else');
  await signIn(page, hub);
  await compose(page, 'mock', 'say Welcome to Lisbon');
  await expect(turns(page)).toHaveCount(1);
  await say(page, 'echo The café opens at nine');
  await say(page, 'ask');
  await page.getByLabel('Your answer').fill('a table for two');
  await page.getByRole('button', { name: 'Send the answer' }).click();
  await expect(turns(page).last()).toContainText('got a table for two');
  await say(page, 'say Goodbye');

  const whole = [
    /say Welcome to Lisbon.*Welcome to Lisbon.*Replied/,
    /echo The café.*The café opens at nine.*Completed/,
    /ask.*Needs input.*Answered by owner.*a table for two.*got a table for two.*Completed/,
    /say Goodbye.*Goodbye.*Replied/,
  ];
  await expect(turns(page)).toHaveText(whole);
  await page.reload();
  await expect(turns(page)).toHaveText(whole);

  await section(page, 'Conversations');
  await expect(rows(page, 'Conversations')).toHaveText([/Welcome to Lisbon.*4 turns/, /something else.*1 turn/]);
  await search(page, 'CAFE nine');
  await expect(rows(page, 'Conversations').locator('mark')).toHaveText(['café', 'nine']);
  await rows(page, 'Conversations').click();
  await expect(turns(page)).toHaveText(whole);
  await expect(turns(page).nth(1)).toBeFocused();

  await turns(page).nth(1).getByRole('link', { name: 'Details' }).click();
  await expect(turns(page)).toHaveCount(0);
  await say(page, 'echo One more thing');
  await expect(turns(page)).toHaveCount(5);
});

test('a conversation is held and found again on a phone, by keyboard alone', async ({ page, demo }) => {
  const hub = await demo();
  await page.setViewportSize({ width: 360, height: 740 });
  await signIn(page, hub);
  const { keyboard } = page;
  const type = async (text) => {
    await expect(message(page)).toBeFocused();
    await keyboard.type(text);
    await keyboard.press('Control+Enter');
  };
  await keyboard.press('n');
  await expect(message(page)).toBeFocused();
  await keyboard.press('Shift+Tab');
  const mock = page.getByRole('radio', { name: 'mock' });
  await tabTo(page, mock, 'ArrowRight');
  await keyboard.press('Tab');
  await type('say hello');
  for (const text of [`echo parcel ${'x'.repeat(80)}`, 'echo thanks', 'echo goodbye']) {
    await expect(stateOf(page).last()).toHaveText(/Replied|Completed/);
    await type(text);
    await expect(turns(page).last()).toContainText(text);
    await expect(message(page)).toBeEmpty();
  }
  await expect(message(page)).toBeInViewport();
  expect(await width(page)).toBe(360);

  await keyboard.press('Shift+Tab');
  await keyboard.press('/');
  await keyboard.type('parcel');
  await keyboard.press('Enter');
  await expect(rows(page, 'Tasks')).toHaveCount(1);
  expect(await width(page)).toBe(360);
  await tabTo(page, rows(page, 'Tasks'));
  await keyboard.press('Enter');
  await tabTo(page, page.getByRole('link', { name: 'Whole conversation' }));
  await keyboard.press('Enter');
  await expect(turns(page)).toHaveCount(4);
  await expect(turns(page).nth(1)).toBeFocused();
  await expect(turns(page).nth(1)).toBeInViewport();
});

test('filters and the page survive Back and a reload, and an id alone opens its task', async ({ page, demo }) => {
  const hub = await withCallers(demo);
  const failed = await hub.send('mock', 'fail', 'bob-secret');
  await hub.send('mock', 'echo invoice <b>for</b> bob', 'bob-secret');
  await Promise.all(Array.from({ length: 52 }, (_, index) => hub.send('mock', `echo invoice ${index}`, 'ana-secret')));
  await signIn(page, hub);
  const found = rows(page, 'Tasks');

  await search(page, '"invoice*');
  await page.getByLabel('Time', { exact: true }).selectOption('Last 7 days');
  await expect(found.first()).toContainText('invoice');
  await found.nth(40).click();
  await page.getByRole('link', { name: 'All tasks' }).click();
  await expect(found.nth(40)).toBeInViewport();
  await page.getByRole('link', { name: 'Older' }).click();
  await expect(found).toHaveCount(3);
  await expect(found.locator('time')).toHaveCount(3);
  const isAsLeft = async () => {
    await expect(found).toHaveCount(3);
    await expect(searchField(page)).toHaveValue('"invoice*');
    await expect(page.getByLabel('Time', { exact: true })).toHaveValue('Last 7 days');
  };
  await found.last().click();
  await expect(page.locator('.output')).toContainText('invoice <b>for</b> bob');
  await page.goBack();
  await isAsLeft();
  await page.reload();
  await isAsLeft();
  await found.last().click();
  await page.getByRole('link', { name: 'All tasks' }).click();
  await isAsLeft();

  await page.getByLabel('Caller').fill('bob');
  await page.keyboard.press('Enter');
  await expect(found).toHaveText([/<b>for<\/b>.*for bob/]);
  await searchField(page).clear();
  await expect(found).toHaveCount(2);
  await page.getByRole('link', { name: 'Failed', exact: true }).click();
  await expect(found).toHaveText([/fail.*Failed/]);
  await page.getByLabel('Time', { exact: true }).selectOption('Between…');
  await page.getByLabel('From').fill('2020-01-01T00:00');
  await page.getByLabel('Until').fill('2020-01-02T00:00');
  await page.getByRole('button', { name: 'Apply' }).click();
  await expect(page.getByText('No tasks match')).toBeVisible();
  await page.goBack();
  await expect(found).toHaveCount(1);

  await page.getByRole('link', { name: 'Clear' }).click();
  await search(page, failed.contextId);
  await expect(found).toHaveText([/fail.*Failed/]);
  await search(page, ` ${failed.id} `);
  await expect(stateOf(page)).toHaveText('Failed');
  await page.goBack();
  await expect(searchField(page)).toHaveValue(failed.contextId);
  await page.getByRole('link', { name: 'Clear' }).click();
  await page.getByLabel('Caller').fill('never sent');
  await page.getByRole('link', { name: /^Completed/ }).click();
  await expect(page.getByLabel('Caller')).toBeEmpty();
  await search(page, failed.id.toUpperCase());
  await expect(stateOf(page)).toHaveText('Failed');
  await page.goto(`${hub.url}/dashboard/#/tasks/${failed.id}`);
  await expect(stateOf(page)).toHaveText('Failed');
});

test("a long conversation opens at the turn that was found, and is no other caller's to read or go on with", async ({
  page,
  demo,
}) => {
  const hub = await withCallers(demo);
  const context = 'order/7?x=1&y #2';
  const said = Array.from({ length: 45 }, (_, index) => `word${index}`);
  for (const word of said) await hub.send('mock', `say ${word}`, 'ana-secret', context);
  await signIn(page, hub);
  await section(page, 'Conversations');
  await rows(page, 'Conversations').click();
  await expect(turns(page)).toHaveCount(20);
  await expect(page.getByText('Only ana can go on with this conversation.')).toBeInViewport();
  await page.getByRole('button', { name: 'Show earlier turns' }).click();
  await expect(turns(page)).toHaveCount(40);

  await section(page, 'Conversations');
  await search(page, 'word0');
  await rows(page, 'Conversations').filter({ hasText: '1 match' }).click();
  await expect(turns(page).first()).toBeFocused();
  await expect(turns(page).first()).toBeInViewport();
  await hub.send('mock', 'say last', 'ana-secret', context);
  await expect(page.locator('.said')).toHaveText([...said, 'last']);

  await page.getByRole('button', { name: 'Sign out' }).click();
  await enterToken(page, 'bob-secret');
  await expect(page.getByText('No such conversation')).toBeVisible();
  await section(page, 'Tasks');
  await search(page, 'word0');
  await expect(page.getByText('No tasks match')).toBeVisible();
});

test('a question that is being answered stays as it is while its conversation goes on', async ({ page, demo }) => {
  const hub = await demo();
  const { contextId } = await hub.send('mock', 'ask');
  await signIn(page, hub);
  await page.goto(`${hub.url}/dashboard/#/conversations/mock?context=${contextId}`);
  const answer = page.getByLabel('Your answer');
  await answer.fill('a table');
  for (let turn = 2; turn <= 22; turn++) {
    await hub.send('mock', `say turn ${turn}`, hub.token, contextId);
    if (turn % 10 === 2) await expect(turns(page)).toHaveCount(turn);
  }
  await expect(answer).toBeFocused();
  await page.keyboard.type(' for two');
  await page.getByRole('button', { name: 'Send the answer' }).click();
  await expect(turns(page).first()).toContainText(/got a table for two.*Completed.*plus .* for a person/);

  await page.goto(`${hub.url}/dashboard/#/conversations/mock?context=${contextId}&turn=removed`);
  await expect(page.getByText('The linked turn is not among these.')).toBeVisible();
});

test('a conversation opens at its composer, also if an image comes late', async ({ page, demo }) => {
  const hub = await demo();
  const { contextId } = await hub.send('researcher', 'Count the letters in: first');
  await hub.send('researcher', 'Count the letters in: second', hub.token, contextId);
  await signIn(page, hub);
  await page.goto(`${hub.url}/dashboard/#/conversations/researcher?context=${contextId}`);
  await expect(turns(page).last().getByRole('img', { name: 'letters.svg' })).toHaveJSProperty('naturalWidth', 640);
  await expect(page.getByRole('button', { name: 'Send', exact: true })).toBeInViewport({ ratio: 1 });
});

test('a draft survives navigation, and goes to no other agent or person', async ({ page }) => {
  const config = test.info().outputPath('a2ax.toml');
  const configure = (...agents) => {
    const callers = ['ana', 'bob'].map((name) => `callers.${name}.token.file = '${name}.token'`);
    writeFileSync(config, [...callers, ...agents.map((name) => `agents.${name}.command = ['/bin/cat']`)].join('\n'));
  };
  for (const name of ['ana', 'bob']) writeFileSync(test.info().outputPath(`${name}.token`), `${name}-secret`);
  configure('legal', 'press', 'sales');
  const hub = await new Served(['serve', '--config', config], /dashboard is at .*\n/).start();
  const visit = (view) => page.goto(`${hub.url}/dashboard/#/${view}`);
  try {
    const { contextId } = await hub.send('press', 'Hello', 'ana-secret');
    const thread = `conversations/press?context=${contextId}`;
    await page.goto(`${hub.url}/dashboard/#token=ana-secret`);
    await page.getByRole('link', { name: 'New task' }).click();
    await message(page).fill('for the lawyers only');
    await page.locator('[type=file]').setInputFiles({ name: 'nda.txt', mimeType: 'text/plain', buffer: Buffer.of(1) });
    const drafts = { 'agents/sales': 'for sales', 'agents/press': 'for the press', [thread]: 'as I was saying' };
    for (const [view, text] of Object.entries(drafts)) {
      await visit(view);
      await expect(message(page)).toBeEmpty();
      await message(page).fill(text);
    }
    for (const [view, text] of Object.entries({ ...drafts, new: 'for the lawyers only' })) {
      await visit(view);
      await expect(message(page)).toHaveValue(text);
    }

    configure('press', 'sales');
    hub.reload();
    await expect(page.getByRole('alert')).toContainText('no longer has the agent legal');
    await expect(page.getByRole('button', { name: 'Send' })).toHaveCount(0);
    await page.getByRole('radio', { name: 'sales' }).check();
    await expect(message(page)).toHaveValue('for the lawyers only');
    await expect(page.getByText('nda.txt')).toBeVisible();

    await page.getByRole('button', { name: 'Sign out' }).click();
    await enterToken(page, 'bob-secret');
    await expect(message(page)).toBeEmpty();
    await expect(page.getByText('nda.txt')).toHaveCount(0);
    await visit('agents/sales');
    await expect(message(page)).toBeEmpty();
  } finally {
    await hub.remove();
  }
});

test('a message whose reply was lost is kept, and runs once when it is sent again', async ({ page, demo }) => {
  const hub = await demo();
  await signIn(page, hub);
  await compose(page, 'mock', 'say hello');
  await expect(turns(page)).toHaveCount(1);
  await page.route('**/messages', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await message(page).fill('count');
  await page.getByRole('button', { name: 'Send' }).click();
  await expect(page.getByRole('alert')).toContainText('cannot be reached');
  await page.getByRole('button', { name: 'Send' }).click();
  await expect(message(page)).toBeEmpty();
  await say(page, 'count');
  await expect(page.locator('.output .prose')).toHaveText(['1', '2']);
});
