import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect } from '@playwright/test';
import { bankFlags, signIn, startBank, stateOf, test as base, withCallers } from './rig.js';

const test = base.extend({
  /** A program that asks before it calls its tool. */
  bank: async ({ page }, use) => {
    const bank = await startBank();
    await use(bank);
    await page.goto('about:blank');
    await bank.remove();
  },

  /** The page's user is the operator `olga`. `omar` is another, and `ana` is a caller. */
  hub: async ({ demo, bank }, use) => {
    const hub = await withCallers(demo, ...bankFlags(bank), '--token', 'omar=omar-secret', '--operator', 'omar');
    hub.token = 'ana-secret';
    await use(hub);
  },
});

/** Calls the hub's API as the other operator. */
async function asOmar(hub, path, body) {
  const init = body && { method: 'POST', body: JSON.stringify(body) };
  const response = await fetch(`${hub.url}/api/${path}`, { headers: { authorization: 'Bearer omar-secret' }, ...init });
  expect(response.ok, path).toBe(true);
  return response.json();
}

async function approvalOf(hub, task) {
  const { prompts } = await asOmar(hub, 'approvals');
  return prompts.find(({ approval }) => approval.taskId === task.id).approval.id;
}

async function open(page, hub, view) {
  if (!page.url().startsWith(hub.url)) await signIn(page, hub);
  await page.goto(`${hub.url}/dashboard/#/${view}`);
}

/** The bodies of the decisions that the page sends from now on. */
function decisionsOf(page) {
  const sent = [];
  page.on('request', (request) => request.url().includes('/api/approvals/') && sent.push(request.postData()));
  return sent;
}

const button = (within, name) => within.getByRole('button', { name, exact: true });
const cardWith = (page, hasText) => page.getByRole('article').filter({ hasText });
const auditLines = (page) => page.getByRole('list', { name: 'Audit' }).getByRole('listitem');
const thread = (page) => page.getByRole('region', { name: 'Conversation' });

test('no key in a field issues the refund, and a reason is never dropped', async ({ page, hub }) => {
  const task = await hub.send('billing', 'Refund order 1042');
  await open(page, hub, `tasks/billing/${task.id}`);
  const sent = decisionsOf(page);
  const typeAndEnter = async (field) => {
    await expect(button(page, 'Deny')).toBeEnabled();
    await field.fill('No: this is fraud');
    for (const key of ['Enter', 'Control+Enter', 'Meta+Enter']) await field.press(key);
  };

  await button(page, 'Give a code').click();
  const code = page.getByLabel('Code or credential');
  await typeAndEnter(code);
  await button(page, 'Deny').click();
  await expect(page.getByRole('alert')).toContainText('A denial would leave out the answer');
  await code.clear();

  await typeAndEnter(page.getByLabel('Reason to deny'));
  await button(page, 'Approve').click();
  await expect(page.getByRole('alert')).toContainText('Nothing was sent. There is a reason to deny');
  await button(page, 'Deny').click();

  await expect(stateOf(page)).toHaveText('Canceled');
  expect(sent).toEqual(['{"reason":"No: this is fraud"}']);
  await expect(thread(page)).toContainText(/Denied by olga\s*No: this is fraud/);
  await expect(thread(page)).not.toContainText('Issuing the refund');
  await open(page, hub, 'audit');
  await expect(auditLines(page)).toHaveText([/by olga · “No: this is fraud”Denied/]);
});

test('a card shows the request, the call and the data whole, in the inbox and in its task', async ({ page, hub }) => {
  await hub.send('deployer', 'Deploy checkout');
  await hub.send('deployer', 'Deploy search');
  const memo = `${'long '.repeat(2000)}<b>end</b>`;
  const tasks = [await hub.send('bank', `pay ${memo}\u202e`), await hub.send('billing', 'Refund it')];
  const shown = [
    ['transfer', '"cents": 9007199254740993', `${memo}\\u202e"`],
    ['needs authorization', '"amount": "249.00"'],
  ];

  await open(page, hub, 'approvals');
  await expect(page.getByRole('region', { name: 'Request' })).toContainText(['checkout', 'search', 'pay', 'Refund']);
  for (const [index, texts] of shown.entries()) {
    for (const text of texts) await expect(page.getByRole('article').nth(2 + index)).toContainText(text);
  }
  for (const [index, texts] of shown.entries()) {
    await open(page, hub, `tasks/${['bank', 'billing'][index]}/${tasks[index].id}`);
    for (const text of texts) await expect(page.getByRole('article', { name: 'Approval' })).toContainText(text);
    expect(await page.locator('.question .code').evaluate((box) => box.scrollHeight - box.clientHeight)).toBe(0);
  }
});

test('a call is approved with changed arguments, or declined at its agent', async ({ page, hub }) => {
  const [changed, declined] = [await hub.send('bank', 'pay rent'), await hub.send('bank', 'pay fine')];
  await open(page, hub, `tasks/bank/${changed.id}`);
  await button(page, 'Change').click();
  await page.getByLabel('Changed arguments').fill('{"cents": ');
  await button(page, 'Approve with changes').click();
  await expect(page.getByRole('alert')).toContainText('The arguments are not JSON');
  await page.getByLabel('Changed arguments').fill('{"cents": 500}');
  await button(page, 'Approve with changes').click();
  await expect(page.locator('.output')).toContainText('transferred {"cents":500}');
  await expect(page.locator('.asked').last()).toContainText(/Approved by olga.*500/);

  await open(page, hub, `tasks/bank/${declined.id}`);
  await page.getByLabel('Reason to deny').fill('not ours');
  await button(page, 'Deny').click();
  await expect(stateOf(page)).toHaveText('Completed');
  await expect(page.locator('.output')).toContainText('declined: not ours');
  await expect(page.locator('.asked').last()).toHaveText('Denied by olganot ours');

  await open(page, hub, 'audit');
  await expect(auditLines(page)).toHaveText([/transfer.*fine.*by olga.*Denied/, /transfer.*rent.*500.*Approved/]);
});

test('an answer carries text, data and a file', async ({ page, hub }) => {
  const task = await hub.send('bank', 'quote');
  await open(page, hub, `tasks/bank/${task.id}`);
  await page.getByLabel('Your answer').fill('see these');
  await button(page, 'Data').click();
  await page.getByLabel('Data as JSON').fill('{"limit": 900}');
  await page.locator('[type=file]').setInputFiles({ name: 'po.txt', mimeType: 'text/plain', buffer: Buffer.from('1') });
  await button(page, 'Send the answer').click();
  await expect(page.locator('.output')).toContainText('got see these {"limit":900} po.txt');
});

for (const view of ['inbox', 'task', 'link']) {
  test(`a denial that loses to an approval says so and keeps its reason, in the ${view}`, async ({ page, hub }) => {
    const task = await hub.send('bank', 'pay rent');
    const id = await approvalOf(hub, task);
    await open(page, hub, { inbox: 'approvals', task: `tasks/bank/${task.id}`, link: `approvals/${id}` }[view]);
    await page.route('**/deny', async (route) => {
      await asOmar(hub, `approvals/${id}/approve`, {});
      await expect(page.locator('.sections .count')).toBeHidden();
      await route.continue();
    });
    await page.getByLabel('Reason to deny').fill('wrong account');
    await button(page, 'Deny').click();

    await expect(page.getByRole('alert')).toHaveText('Your denial came too late, and did not count. Approved by omar.');
    await expect(page.getByLabel('Reason to deny')).toHaveValue('wrong account');
    await expect(button(page, 'Deny')).toBeHidden();
    await button(page, 'Dismiss').click();
    await expect(page.getByLabel('Reason to deny')).toBeHidden();
  });
}

test('a card that somebody else decides stays while it holds typing, and no user finds it later', async ({
  page,
  hub,
}) => {
  const task = await hub.send('billing', 'Refund it');
  await open(page, hub, 'approvals');
  await page.getByLabel('Reason to deny').fill('half a thou');
  await asOmar(hub, `approvals/${await approvalOf(hub, task)}/approve`, {});
  await expect(page.getByRole('alert')).toHaveText('This no longer waits for a decision. Approved by omar.');
  await expect(page.getByLabel('Reason to deny')).toHaveValue('half a thou');

  await button(page, 'Sign out').click();
  await page.getByLabel('Token or API key').fill('ana-secret');
  await button(page, 'Sign in').click();
  await expect(page.getByText('Nothing is waiting')).toBeVisible();
});

test('an answer that was not delivered says so, and can be sent again as it was typed', async ({ page, hub, bank }) => {
  const task = await hub.send('bank', 'quote');
  await open(page, hub, 'approvals');
  await bank.kill();
  await page.getByLabel('Your answer').fill('only up to 900');
  await button(page, 'Send the answer').click();
  await expect(page.getByRole('alert')).toContainText('Your answer was not delivered.');
  await open(page, hub, 'audit');
  await expect(auditLines(page).first()).toContainText('Not delivered');

  await bank.start();
  await open(page, hub, `tasks/bank/${task.id}`);
  await expect(page.getByRole('list', { name: 'Timeline' })).toContainText('Not delivered, from olga');
  await expect(page.getByLabel('Your answer')).toHaveValue('only up to 900');
  await button(page, 'Send the answer').click();
  await expect(page.locator('.output')).toContainText('got only up to 900');
  await expect(page.getByRole('alert')).toBeHidden();
});

test('an answer to an agent that has forgotten its task says so, and is kept', async ({ page, hub, bank }) => {
  await hub.send('bank', 'quote');
  await open(page, hub, 'approvals');
  await bank.kill();
  bank.words.splice(1, 0, '--store', 'memory');
  await bank.start();
  await page.getByLabel('Your answer').fill('only up to 900');
  await button(page, 'Send the answer').click();
  await expect(button(page, 'Dismiss')).toBeVisible();
  await expect(page.getByRole('alert')).toHaveText(
    "Your answer was not delivered. The agent's task was gone; the task has ended as failed.",
  );
  await expect(page.getByLabel('Your answer')).toHaveValue('only up to 900');
});

test('a decision whose reply is lost is in doubt until the task says what happened', async ({ page, hub }) => {
  await hub.send('billing', 'Refund it');
  await open(page, hub, 'approvals');
  await page.route('**/deny', (route) => route.fetch().then(() => route.abort()));
  await button(page, 'Deny').click();
  await expect(page.getByRole('alert')).toHaveText(/Your denial may or may not have arrived.* Denied by olga\.$/);
});

test("a proxy's error leaves a decision in doubt, and not undelivered", async ({ page, hub }) => {
  await hub.send('billing', 'Refund it');
  await open(page, hub, 'approvals');
  await page.route('**/deny', (route) => route.fetch().then(() => route.fulfill({ status: 504, body: 'Timeout' })));
  await button(page, 'Deny').click();
  await expect(page.getByRole('alert')).toHaveText(/Your denial may or may not have arrived.* Denied by olga\.$/);
});

test('the answer "no" is no approval, and what an operator does is theirs', async ({ page, hub }) => {
  const [answered, canceled] = [await hub.send('mock', 'ask'), await hub.send('deployer', 'Ship two')];
  await open(page, hub, `tasks/mock/${answered.id}`);
  await page.getByLabel('Your answer').fill('no');
  await button(page, 'Send the answer').click();
  await expect(thread(page)).toContainText('got no');
  await expect(page.locator('.asked')).toHaveText(['ask', 'Answered by olgano']);

  await open(page, hub, `tasks/deployer/${canceled.id}`);
  await button(page, 'Cancel').click();
  await expect(thread(page)).toContainText('Canceled by olga');
  const parts = [{ text: 'slow 600' }];
  const running = await fetch(`${hub.url}/api/agents/mock/messages`, {
    method: 'POST',
    headers: { authorization: 'Bearer ana-secret' },
    body: JSON.stringify({ messageId: 'slow', role: 'ROLE_USER', parts }),
  });
  await open(page, hub, `tasks/mock/${(await running.json()).taskId}`);
  await expect(stateOf(page)).toHaveText('Working');
  await button(page, 'Cancel').click();
  await expect(thread(page)).toContainText('Canceled by olga');

  await open(page, hub, 'audit');
  await expect(auditLines(page)).toHaveText([/by olgaCanceled/, /by olga · “no”Answered/]);
});

/** Rests the pointer on a button, has `change` put another there, and clicks with the page's timers stopped. */
async function clickAfterChange(page, before, change, after) {
  await expect(before).toBeEnabled();
  const place = await before.boundingBox();
  await page.clock.pauseAt(Date.now() + 5000);
  await change();
  await expect.poll(async () => (await after.boundingBox()).y).toBe(place.y);
  await page.mouse.click(place.x + place.width / 2, place.y + place.height / 2);
  await page.clock.resume();
}

test('a card that moves under the pointer does not take the click', async ({ page, hub }) => {
  const first = await hub.send('billing', 'Refund one');
  await hub.send('billing', 'Refund two');
  await page.clock.install();
  await open(page, hub, 'approvals');
  const sent = decisionsOf(page);
  const denyFirst = async () => asOmar(hub, `approvals/${await approvalOf(hub, first)}/deny`, {});
  const second = cardWith(page, 'Refund two');
  await expect(button(second, 'Approve')).toBeEnabled();
  await clickAfterChange(page, button(cardWith(page, 'Refund one'), 'Approve'), denyFirst, button(second, 'Approve'));

  await button(second, 'Deny').click();
  await expect(page.getByText('Nothing is waiting')).toBeVisible();
  expect(sent).toEqual(['{"reason":""}']);
});

test("a task's next question does not take the click for the one before", async ({ page, hub }) => {
  const task = await hub.send('deployer', 'Ship it');
  await asOmar(hub, `approvals/${await approvalOf(hub, task)}/approve`, { text: 'what?' });
  await page.clock.install();
  await open(page, hub, 'approvals');
  await expect(page.getByRole('article')).toContainText('Which is it?');
  const sent = decisionsOf(page);
  const id = await approvalOf(hub, task);
  const askAgain = async () => {
    await asOmar(hub, `approvals/${id}/approve`, { text: 'pardon?' });
    await expect(page.getByRole('link', { name: 'Link to this' })).not.toHaveAttribute('href', `#/approvals/${id}`);
  };
  await clickAfterChange(page, button(page, 'Approve'), askAgain, button(page, 'Approve'));

  await button(page, 'Deny').click();
  await expect(page.getByText('Nothing is waiting')).toBeVisible();
  expect(sent).toEqual(['{"reason":""}']);
});

test("an approval's address survives signing in, and never shows the next question", async ({ page, hub }) => {
  const task = await hub.send('deployer', 'Ship it');
  await page.goto(`${hub.url}/dashboard/#/approvals/${await approvalOf(hub, task)}`);
  await page.getByLabel('Token or API key').fill('olga-secret');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('article')).toContainText('Ship it');
  await button(page, 'Answer').click();
  await page.getByLabel('Your answer').fill('maybe');
  await button(page, 'Send the answer').click();
  await expect(page.getByText('Answered by olga: “maybe”')).toBeVisible();

  await expect(page.locator('.sections .count')).toHaveText('1');
  await page.reload();
  await expect(page.getByText('Answered by olga: “maybe”')).toBeVisible();
  await expect(page.getByRole('article')).toHaveCount(0);
  await open(page, hub, 'approvals/none.1');
  await expect(page.getByText('No such approval')).toBeVisible();
});

test('decide.js approves and denies, and prints the card', async ({ hub }) => {
  const script = fileURLToPath(new URL('decide.js', import.meta.url));
  const decide = (task, choice) =>
    promisify(execFile)(process.execPath, [script, hub.url, 'olga-secret', task.id, choice]);
  for (const choice of ['approve', 'deny']) {
    const task = await hub.send('bank', 'pay rent');
    expect((await decide(task, choice)).stdout).toMatch(/pay rent[^]*transfer[^]*"memo": "rent"/);
    await expect(decide(task, choice)).rejects.toThrow('no approval of the task');
  }
  const { entries } = await asOmar(hub, 'audit');
  expect(entries.map(({ outcome }) => outcome)).toEqual(['denied', 'approved']);
});
