import { expect } from '@playwright/test';
import { enterToken, signIn, tabTo, test, withCallers } from './rig.js';

const chart = (page, name) => page.getByRole('region', { name, exact: true });
const values = (page, name) => chart(page, name).getByRole('definition');
const callers = (page) => page.getByRole('group', { name: 'By caller' }).locator('tbody tr');
const A_TIME = /\d (ms|s)$/;

test("an agent's figures follow its tasks, are split by caller for an operator only, and lead to the tasks", async ({
  page,
  demo,
}) => {
  const hub = await withCallers(demo);
  await signIn(page, hub);
  await page.goto(`${hub.url}/dashboard/#/agents/mock`);
  await expect(chart(page, 'Tasks')).toContainText('Nothing ended in this time');

  for (const text of ['echo one', 'say two', 'fail']) await hub.send('mock', text, 'ana-secret');
  await hub.send('mock', 'echo four', 'bob-secret');
  await expect(values(page, 'Tasks')).toHaveText(['4']);
  await expect(values(page, 'Failures')).toHaveText(['1']);
  await expect(values(page, 'Duration')).toHaveText([A_TIME, A_TIME]);
  await expect(values(page, 'Time to first text')).toHaveText([A_TIME, A_TIME]);
  await expect(chart(page, 'Tokens')).toContainText('The agent reported none');
  await expect(callers(page).getByRole('rowheader')).toHaveText(['ana', 'bob']);
  await expect(callers(page).locator('td:first-of-type')).toHaveText(['3', '1']);

  await callers(page).getByRole('link', { name: 'ana' }).click();
  await page.getByRole('link', { name: 'Month' }).click();
  await page.reload();
  await expect(page.getByRole('heading', { name: 'The last 30 days' })).toBeVisible();
  await expect(values(page, 'Tasks')).toHaveText(['3']);

  const failures = page.getByRole('slider', { name: 'Failures over time' });
  await tabTo(page, failures);
  await page.keyboard.press('Home');
  await expect(values(page, 'Failures')).toHaveText(['0']);
  await page.keyboard.press('End');
  // The day may have ended since the task did.
  if ((await values(page, 'Failures').textContent()) === '0') await page.keyboard.press('ArrowLeft');
  await expect(failures).toHaveAttribute('aria-valuetext', /Failed or rejected 1$/);
  await page.keyboard.press('Enter');
  await expect(page.getByRole('list', { name: 'Tasks' }).getByRole('link')).toHaveText([/fail.*for ana.*Failed/]);

  await page.goBack();
  await page.getByRole('link', { name: 'Only ana' }).click();
  await page.getByRole('button', { name: 'Sign out' }).click();
  await enterToken(page, 'bob-secret');
  await expect(values(page, 'Tasks')).toHaveText(['1']);
  await expect(values(page, 'Failures')).toHaveText(['0']);
  await expect(callers(page)).toHaveCount(0);
});
