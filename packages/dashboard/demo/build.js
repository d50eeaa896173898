// Builds the demo into `dist`, or into the folder that is named. It is a classic script, so that it opens from a file.

import { copyFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const here = fileURLToPath(new URL('.', import.meta.url));
const outdir = resolve(process.argv[2] ?? join(here, 'dist'));

buildSync({
  entryPoints: [join(here, 'main.tsx')],
  outdir,
  bundle: true,
  minify: true,
  format: 'iife',
  target: ['chrome123', 'firefox124', 'safari17.5'],
});
copyFileSync(join(here, 'index.html'), join(outdir, 'index.html'));
copyFileSync(join(here, '../public/icon.svg'), join(outdir, 'icon.svg'));
console.log(`Open ${join(outdir, 'index.html')}`);
