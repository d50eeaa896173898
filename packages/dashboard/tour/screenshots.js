// Saves every view in both themes and at phone width: `node tour/screenshots.js FOLDER`.

import { chromium } from '@playwright/test';
import config from '../playwright.config.js';
import { bankFlags, startBank, startDemo } from './rig.js';

const LOOKS = {
  light: { colorScheme: 'light', viewport: { width: 1280, height: 800 } },
  dark: { colorScheme: 'dark', viewport: { width: 1280, height: 800 } },
  phone: { colorScheme: 'light', viewport: { width: 390, height: 800 } },
  'phone-dark': { colorScheme: 'dark', viewport: { width: 390, height: 800 } },
};

const bank = await startBank();
const [hub, empty] = [await startDemo(...bankFlags(bank)), await startDemo('--empty')];
const browser = await chromium.launch(config.use.launchOptions);
const page = await browser.newPage({ deviceScaleFactor: Number(process.env.SCALE ?? 1) });

async function save(name, view) {
  if (view) await page.goto(`${hub.url}/dashboard/#/${view}`);
  await page.locator('main .card:not(.loading, .tiles *)').first().waitFor();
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

  await page.goto(hub.link);
  const [asked, refund, ...others] = await Promise.all([
    hub.send('deployer', 'Deploy payments 3.0.0 to production'),
    hub.send('billing', 'Refund order 977 in full'),
    hub.send('researcher', 'What happens when the hub restarts?'),
    hub.send('researcher', 'Count the letters in: agent to agent protocol'),
    hub.send('runner', 'Run the nightly tests again'),
  ]);
  await save('asking', `tasks/deployer/${asked.id}`);
  await page.getByRole('button', { name: 'Answer', exact: true }).click();
  await page.getByLabel('Your answer').fill('canary');
  await page.getByRole('button', { name: 'Send the answer' }).click();
  await page.getByText('The release is live').waitFor();
  await save('answered');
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
  await save('settled', 'tasks');
  await hub.kill();
  await page.getByRole('alert').waitFor();
  await save('offline');
} finally {
  await Promise.all([browser.close(), hub.remove(), empty.remove(), bank.remove()]);
}
