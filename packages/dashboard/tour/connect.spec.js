import { execFileSync } from 'node:child_process';
import { dirname } from 'node:path';
import { expect } from '@playwright/test';
import { BINARY, signIn, test } from './rig.js';

test("the lines on an agent's page work as they are copied, and hold no token", async ({ page, demo }, testInfo) => {
  const hub = await demo();
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await signIn(page, hub);
  await page.goto(`${hub.url}/dashboard/#/agents/mock`);
  const connect = page.getByRole('region', { name: 'Connect' });
  async function copy(way, title) {
    await connect.getByRole('button', { name: way }).click();
    const button = connect.getByRole('figure', { name: title }).getByRole('button');
    await button.click();
    await expect(button).toHaveText('Copied');
    await expect(connect).not.toContainText(hub.token);
    return page.evaluate(() => navigator.clipboard.readText());
  }
  const PATH = `${dirname(BINARY)}:${process.env.PATH}`;
  const env = { PATH, HUB_TOKEN: hub.token, A2AX_HOME: testInfo.outputPath('home') };
  const run = (line) => JSON.parse(execFileSync('bash', ['-c', line], { env, encoding: 'utf8', stdio: 'pipe' }));

  expect(run(await copy('Terminal', 'Say hello')).artifacts[0].parts[0].text).toBe('Hello');
  expect(run(await copy('Terminal', 'Register all your agents')).map(({ name }) => name)).toContain('mock');
  expect(run(await copy('A2A', 'With curl')).task.artifacts[0].parts[0].text).toBe('Hello');
  expect(run(await copy('Chat apps', 'With curl')).choices[0].message.content).toBe('Hello');

  const tools = await page.request.post(await copy('MCP', 'Server URL'), {
    headers: { authorization: `Bearer ${hub.token}`, accept: 'application/json, text/event-stream' },
    data: { jsonrpc: '2.0', id: 1, method: 'tools/list' },
  });
  expect(await tools.text()).toContain('- mock: ');
});
