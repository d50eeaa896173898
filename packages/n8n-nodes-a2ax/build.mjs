// Builds each file that n8n loads. @a2ax/client goes into the bundle with its WebAssembly, so the tarball needs no copy of it.
import { copyFileSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const { n8n, dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: [...n8n.credentials, ...n8n.nodes].map((path) => path.replace(/^dist\/(.+)\.js$/, '$1.ts')),
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node22',
  external: Object.keys({ ...dependencies, ...peerDependencies }),
  logLevel: 'warning',
});
// The licences of the crates in the module must go with it.
copyFileSync('node_modules/@a2ax/client/dist/fleet/licenses.txt', 'dist/licenses.txt');
