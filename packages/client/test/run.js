// Bundles the tests of the package in the working folder and runs them, on each React that is named.
// `--in FOLDER` takes those of another folder than `test`.

import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { buildSync } from 'esbuild';

const options = { in: { type: 'string', default: 'test' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });

for (const react of positionals) {
  const outdir = mkdtempSync(join(tmpdir(), 'a2ax-test-'));
  const { metafile } = buildSync({
    entryPoints: [`${values.in}/*.test.jsx`],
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
