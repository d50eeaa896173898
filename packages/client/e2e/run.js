// Packs the package, installs it in a new project, and runs these tests or the benchmark there:
// `node e2e/run.js [FILE...]`. It needs the peers and frameworks that e2e/run installs, and Chromium.

import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PACKAGES, run } from '../../shipping/support.js';

const here = fileURLToPath(new URL('.', import.meta.url));
const project = mkdtempSync(join(tmpdir(), 'a2ax-user-'));
try {
  const packed = run(PACKAGES, 'npm', 'pack', '-w', 'client', '--silent', '--json', '--pack-destination', project);
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  run(project, 'npm', 'install', '--offline', '--no-audit', '--no-fund', `./${JSON.parse(packed)[0].filename}`);
  // The user's own tools are links, so that no registry is needed.
  for (const name of ['@playwright', 'esbuild', 'typescript']) {
    symlinkSync(join(PACKAGES, 'node_modules', name), join(project, 'node_modules', name));
  }
  cpSync(here, project, { recursive: true });

  const named = process.argv.slice(2);
  const files = named.length > 0 ? named : readdirSync(here).filter((name) => name.endsWith('.test.js'));
  const runner = files[0].endsWith('.test.js') ? ['--test', '--test-reporter=spec', '--test-concurrency=2'] : [];
  const env = { ...process.env, A2AX_CHECKOUT: join(PACKAGES, '..') };
  const { status } = spawnSync(process.execPath, [...runner, ...files], { cwd: project, env, stdio: 'inherit' });
  process.exitCode = status ?? 1;
} finally {
  rmSync(project, { recursive: true });
}
