// Saves every view in both themes and at phone width: `node tour/screenshots.js FOLDER`.

import { chromium } from '@playwright/test';
import config from '../playwright.config.js';
import { bankFlags, startBank, startDemo, startMock, withCallers } from './rig.js';

const LOOKS = {
  light: { colorScheme: 'light', viewport: { width: 1280, height: 800 } },
  dark: { colorScheme: 'dark', viewport: { width: 1280, height: 800 } },
  phone: { colorScheme: 'light', viewport: { width: 390, height: 800 } },
  'phone-dark': { colorScheme: 'dark', viewport: { width: 390, height: 800 } },
};

const [bank, mock] = [await startBank(), await startMock('--token', 'hub=mock-secret')];
const mockFlags = ['--upstream', `mock=${mock.url}`, '--upstream-token', 'mock=mock-secret'];
const [hub, empty] = [await withCallers(startDemo, ...bankFlags(bank), ...mockFlags), await startDemo('--empty')];
const browser = await chromium.launch(config.use.launchOptions);
const page = await browser.newPage({ deviceScaleFactor: Number(process.env.SCALE ?? 1) });

async function save(name, view) {
  if (view) await page.goto(`${hub.url}/dashboard/#/${view}`);
  await page.locator('main .card:not(.loading, .tiles *)').first().waitFor();
  await page.locator('.loading').first().waitFor({ state: 'detached' });
  for (const [look, { colorScheme, viewport }] of Object.entries(LOOKS)) {
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(viewport)]);
    await page.locator('.controls .primary[aria-disabled=true]').first().waitFor({ state: 'detached' });
    await page.screenshot({ path: `${process.argv[2]}/${name}-${look}.png`, animations: 'disabled' });
  }
}

try {
  await page.goto(empty.url);
  await save('sign-in');
  await page.goto(empty.link);
  await save('empty');
  for (const view of ['conversations', 'agents/researcher']) {
    await page.goto(`${empty.url}/dashboard/#/${view}`);
    await save(`empty-${view.replace('/', '-')}`);
  }

  await page.goto(hub.link);
  const [asked, refund, ...others] = await Promise.all([
    hub.send('deployer', 'Deploy payments 3.0.0 to production'),
    hub.send('billing', 'Refund order 977 in full'),
    hub.send('researcher', 'What happens when the hub restarts?'),
    hub.send('researcher', 'Count the letters in: agent to agent protocol'),
    hub.send('runner', 'Run the nightly tests again'),
    hub.send('researcher', 'Which retries are safe?', 'ana-secret'),
    hub.send('researcher', 'Count the letters in: retries', 'bob-secret'),
  ]);
  await save('asking', `tasks/deployer/${asked.id}`);
  await page.getByRole('button', { name: 'Answer', exact: true }).click();
  await page.getByLabel('Your answer').fill('canary');
  await page.getByRole('button', { name: 'Send the answer' }).click();
  await page.getByText('The release is live').waitFor();
  await save('answered');
  await hub.send('deployer', 'Now deploy the checkout too', hub.token, asked.contextId);
  await save('thread-asking', `conversations/deployer?context=${asked.contextId}`);
  for (const text of ['say Good morning', 'echo Order 977 was shipped on Monday.', 'fail', 'say Goodbye']) {
    await hub.send('mock', text, 'ana-secret', 'chat');
  }
  await save('thread-of-another', 'conversations/mock?context=chat&caller=ana');
  await hub.send('researcher', 'Count the letters in: restart', hub.token, others[0].contextId);
  await save('thread', `conversations/researcher?context=${others[0].contextId}`);
  await save('thread-found', `conversations/researcher?context=${others[0].contextId}&turn=${others[0].id}`);
  await page.goto(`${hub.url}/dashboard/#/tasks/billing/${refund.id}`);
  await page.getByRole('button', { name: 'Deny' }).click();
  const payment = await hub.send('bank', 'pay the rent for March');
  await save('call', `tasks/bank/${payment.id}`);
  await page.getByRole('button', { name: 'Change' }).click();
  await page.getByLabel('Changed arguments').fill('{ "cents": 120000, "memo": "rent" }');
  await save('call-changed');
  await page.getByRole('button', { name: 'Approve' }).click();
  await page.getByText('transferred').waitFor();
  await save('call-approved');
  await hub.send('bank', 'pay the parking fine');
  for (const [index, agent] of ['researcher', 'researcher', 'runner'].entries()) {
    await save(`task${index}`, `tasks/${agent}/${others[index].id}`);
  }
  await Promise.all([
    hub.send('deployer', 'Deploy mail 1.8.0 to production'),
    hub.send('billing', 'Refund order 1187'),
  ]);
  const running = [hub.send('runner', 'Run the smoke tests'), hub.send('researcher', 'Why is no chunk ever lost?')];
  for (const view of [
    'tasks',
    'conversations',
    'approvals',
    'agents',
    'agents/researcher',
    'new',
    'audit',
    'wire',
    'tasks/runner/none',
  ]) {
    await save(view.replaceAll('/', '-'), view);
  }
  await Promise.all(running);
  await save('search', 'tasks?q=retries');
  await save('search-conversations', 'conversations?q=order&since=2026-01-01T09:00Z');
  await save('search-nothing', 'tasks?q=zebra&agent=billing');
  await save('figures-of-caller', 'agents/researcher?last=hour&caller=ana');
  await save('settled', 'tasks');
  await hub.kill();
  await page.getByRole('alert').waitFor();
  await save('offline');
} finally {
  await Promise.all([browser.close(), hub.remove(), empty.remove(), bank.remove(), mock.remove()]);
}
