// Decides a task's approval in Chromium as a person would, and prints what its card showed:
// `node decide.js HUB TOKEN TASK approve|deny [REASON]`. It fails if the decision does not take effect.

import { chromium } from '@playwright/test';
import config from '../playwright.config.js';

const [address, token, taskId, choice, reason = 'denied in the browser'] = process.argv.slice(2);
if (!['approve', 'deny'].includes(choice)) {
  console.error('usage: node decide.js HUB TOKEN TASK approve|deny [REASON]');
  process.exit(2);
}
const hub = address.replace(/\/$/, '');

/** The id that a notification would link to. */
async function findApproval() {
  let pageToken = '';
  do {
    const url = `${hub}/api/approvals?${new URLSearchParams({ pageToken })}`;
    const response = await fetch(url, { headers: { authorization: `Bearer ${token}` } });
    if (!response.ok) throw new Error(`the hub answered HTTP ${response.status}: ${await response.text()}`);
    const { prompts, nextPageToken } = await response.json();
    const found = prompts.find(({ approval }) => approval.taskId === taskId);
    if (found) return found.approval.id;
    pageToken = nextPageToken;
  } while (pageToken);
  throw new Error(`no approval of the task ${taskId} waits for this token`);
}

async function decide(page, id) {
  await page.goto(`${hub}/dashboard/#/approvals/${id}`);
  await page.getByLabel('Token or API key').fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
  const card = page.getByRole('article');
  console.log(await card.getByRole('group', { name: 'Question' }).innerText());

  if (choice === 'deny') await card.getByLabel('Reason to deny').fill(reason);
  const button = card.getByRole('button', { name: choice === 'deny' ? 'Deny' : 'Approve' });
  if ((await button.count()) === 0) throw new Error(`the card does not offer to ${choice}: ${await card.innerText()}`);
  const replied = page.waitForResponse((response) => response.url().endsWith(`/${choice}`));
  await Promise.all([replied, button.click()]);
  if (!(await replied).ok()) throw new Error(await card.getByRole('alert').innerText());
  await page.getByText(choice === 'deny' ? /^Denied by / : /^Approved by /).waitFor();
}

let browser;
try {
  const id = await findApproval();
  browser = await chromium.launch(config.use.launchOptions);
  const page = await browser.newPage();
  page.setDefaultTimeout(config.expect.timeout);
  await decide(page, id);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await browser?.close();
}
