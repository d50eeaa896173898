// Builds the dashboard into the hub's crate, which embeds it. With --check, fails if that copy is stale.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { buildSync } from 'esbuild';
import { requireAllowed } from '../shipping/licenses.js';

const OUT = '../../crates/hub/dashboard';
const MARK = '@generated from packages/dashboard; do not edit. Licences are in licenses.txt.';

const read = (path) => readFileSync(path, 'utf8');
const { outputFiles, metafile } = buildSync({
  entryPoints: { app: 'src/main.tsx' },
  outdir: OUT,
  bundle: true,
  // The client's WebAssembly is for pages without a hub, so it need not have been built.
  external: ['./module.js', './codegen-module.js'],
  minify: true,
  format: 'esm',
  target: ['chrome123', 'firefox124', 'safari17.5'],
  banner: { js: `/* ${MARK} */`, css: `/* ${MARK} */` },
  legalComments: 'none',
  metafile: true,
  write: false,
});

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const bundled = [...new Set(folders)].sort();
requireAllowed(bundled.map((folder) => JSON.parse(read(`${folder}/package.json`))));
const licenses = bundled.map((folder) => {
  // Apache-2.0 asks for a NOTICE to be passed on too.
  const names = readdirSync(folder).filter((name) => /^(licen[cs]e|copying|notice)/i.test(name));
  if (names.length === 0) throw new Error(`${folder} has no licence text to pass on`);
  const texts = names.sort().map((name) => read(`${folder}/${name}`).replaceAll('\r', '').trim());
  return `=== ${basename(folder)} ===\n\n${texts.join('\n\n')}\n`;
});

const files = [
  ...outputFiles.map(({ path, text }) => [basename(path), text]),
  ...readdirSync('public').map((name) => [name, `${read(`public/${name}`)}<!-- ${MARK} -->\n`]),
  ['licenses.txt', licenses.join('\n')],
];
for (const [name, text] of files) {
  if (!process.argv.includes('--check')) writeFileSync(`${OUT}/${name}`, text);
  else if (read(`${OUT}/${name}`) !== text) {
    console.error(`crates/hub/dashboard/${name} is stale; run \`npm run build\` in packages/`);
    process.exitCode = 1;
  }
}
