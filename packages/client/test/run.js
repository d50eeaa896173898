// Bundles the tests of the package in the working folder and runs them, on each React that is named.

import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';

for (const react of process.argv.slice(2)) {
  const outdir = mkdtempSync(join(tmpdir(), 'a2ax-test-'));
  const { metafile } = buildSync({
    entryPoints: ['test/*.test.jsx'],
    outdir,
    bundle: true,
    platform: 'node',
    jsx: 'automatic',
    metafile: true,
    ignoreAnnotations: true,
    define: { WANTED_REACT: react },
    alias: react === '18' ? { react: 'react18', 'react-dom': 'react-dom18' } : {},
  });
  const { status } = spawnSync(
    process.execPath,
    ['--test', '--test-force-exit', '--test-reporter=spec', ...Object.keys(metafile.outputs)],
    { stdio: 'inherit' },
  );
  rmSync(outdir, { recursive: true });
  if (status !== 0) process.exit(1);
}
