import { execSync } from 'node:child_process';
import { defineConfig } from '@playwright/test';

const executablePath = process.env.CHROMIUM ?? execSync('command -v chromium', { encoding: 'utf8' }).trim();

export default defineConfig({
  testDir: 'tour',
  workers: 1,
  reporter: 'list',
  forbidOnly: true,
  // These only bound a hang. Every step waits for an event.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  use: { launchOptions: { executablePath }, viewport: { width: 1280, height: 800 } },
});
