import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { buildSync, transformSync } from 'esbuild';
import { PACKAGES, run } from './support.js';

const read = (path) => readFileSync(join(PACKAGES, path), 'utf8');
const BASICS = ['LICENSE', 'README.md', 'package.json'];

for (const [folder, code] of [
  ['client', /^dist\/[\w/-]+\.(js|d\.ts|txt)$/],
  [
    'n8n-nodes-a2ax',
    /^(dist\/(credentials|lib|nodes)\/[\w/]+(\.node|\.credentials)?\.js|dist\/licenses\.txt|icons\/.+\.svg|examples\/.+\.json)$/,
  ],
  ['pi-a2ax', /^(index|src\/\w+)\.ts$/],
]) {
  test(`${folder} packs its code, a README and the licence, and nothing else`, () => {
    // Without scripts, since the tools that build the n8n nodes are not installed here.
    const [{ files }] = JSON.parse(
      run(join(PACKAGES, folder), 'npm', 'pack', '--dry-run', '--ignore-scripts', '--json'),
    );
    const others = files.map(({ path }) => path).filter((path) => !code.test(path));
    assert.deepEqual(others.sort(), BASICS);
    // It is a copy because npm packs no links.
    assert.ok(read(`${folder}/LICENSE`) === read('../LICENSE'), `${folder}/LICENSE differs from the project's`);
  });
}

test('the client works from its tarball, in a project outside the checkout', async (t) => {
  const project = mkdtempSync(join(tmpdir(), 'a2ax-user-'));
  t.after(() => rmSync(project, { recursive: true }));
  const write = (name, text) => writeFileSync(join(project, name), text);
  const evaluate = (code) => run(project, process.execPath, '--input-type=module', '--eval', code).trim();
  const example = (page, language, nth = 1) => read(page).split(`\`\`\`${language}\n`)[nth].split('```')[0];

  const [{ filename }] = JSON.parse(
    run(PACKAGES, 'npm', 'pack', '-w', 'client', '--silent', '--json', '--pack-destination', project),
  );
  write('package.json', '{ "type": "module" }');
  run(project, 'npm', 'install', '--offline', '--no-audit', '--no-fund', `./${filename}`);

  await t.test('Node.js runs the store without React', () => {
    const code = `import { createHub } from '@a2ax/client'; console.log(createHub({ url: 'http://127.0.0.1/hub' }).url)`;
    assert.equal(evaluate(code), 'http://127.0.0.1/hub/');
  });

  await t.test('the WebAssembly module stays under 500 kB gzipped', () => {
    const { length } = gzipSync(readFileSync(join(project, 'node_modules/@a2ax/client/dist/fleet/module.js')));
    assert.ok(length < 500_000, `it has ${length} bytes; put what a page does not need behind a feature`);
  });

  // Each must print what its last comment says, and then exit by itself. Their types are checked below.
  cpSync(join(PACKAGES, 'client/examples'), join(project, 'examples'), { recursive: true });
  for (const name of readdirSync(join(project, 'examples'))) {
    await t.test(`Node.js runs ${name}`, () => {
      const source = read(`client/examples/${name}`);
      const expected = source.split('// Prints:\n')[1].replaceAll(/^\/\/ /gm, '');
      assert.equal(evaluate(transformSync(source, { loader: 'ts' }).code), expected.trim());
    });
  }

  // The user's own dependencies are links, so that no registry is needed.
  for (const name of ['react', 'react-dom', '@types'])
    symlinkSync(join(PACKAGES, 'node_modules', name), join(project, 'node_modules', name));
  write('page.tsx', example('../docs/react.md', 'tsx'));
  write('fleet-page.tsx', example('../docs/react.md', 'tsx', 2));
  write('script.ts', example('../docs/react.md', 'js'));
  write('readme.ts', example('client/README.md', 'js'));

  await t.test('Node.js renders a hook', () => {
    const html = evaluate(`
      import { createHub } from '@a2ax/client';
      import { HubProvider, useHub } from '@a2ax/client/react';
      import { createElement } from 'react';
      import { renderToString } from 'react-dom/server';
      const hub = createHub({ url: 'http://127.0.0.1/hub' });
      console.log(renderToString(createElement(HubProvider, { hub }, createElement(() => useHub().url))));
    `);
    assert.equal(html, 'http://127.0.0.1/hub/');
  });

  for (const [module, moduleResolution] of [
    ['esnext', 'bundler'],
    ['nodenext', 'nodenext'],
  ]) {
    await t.test(`the examples have types under ${moduleResolution} resolution`, () => {
      const checks = { strict: true, noEmit: true, skipDefaultLibCheck: true, types: [] };
      const compilerOptions = { ...checks, module, moduleResolution, target: 'es2022', jsx: 'react-jsx' };
      write('tsconfig.json', JSON.stringify({ compilerOptions }));
      assert.equal(run(project, join(PACKAGES, 'node_modules/.bin/tsc')), '');
    });
  }

  await t.test("the docs' page bundles for a browser, and has the module only with a fleet", () => {
    const options = { absWorkingDir: project, bundle: true, jsx: 'automatic', write: false };
    const bundle = (entry) => buildSync({ ...options, entryPoints: [entry] }).outputFiles[0].text;
    assert.match(bundle('page.tsx'), /api\/feed/);
    assert.doesNotMatch(bundle('page.tsx'), /WebAssembly/);
    assert.match(bundle('fleet-page.tsx'), /WebAssembly/);
  });
});
