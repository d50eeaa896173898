// Compiles and runs the examples of docs/typescript.md. The comment after a `console.log` is what it must print.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CHECKOUT, HUNG } from './servers.js';

function node(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8', timeout: HUNG });
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

test("the page's examples have types, print what they say, and exit", async (t) => {
  const page = readFileSync(join(CHECKOUT, 'docs/typescript.md'), 'utf8');
  const examples = Array.from(page.matchAll(/```ts\r?\n([^]*?)```/g), ([, code]) => code);
  assert.ok(examples.length > 0);
  const files = examples.map((_, index) => `example-${index}.ts`);
  files.forEach((file, index) => writeFileSync(file, examples[index]));
  const options = ['--strict', '--module', 'nodenext', '--target', 'es2022', '--skipDefaultLibCheck'];
  node('node_modules/typescript/bin/tsc', ...options, ...files);

  for (const [index, code] of examples.entries()) {
    await t.test(`example ${index + 1}`, () => {
      const expected = Array.from(code.matchAll(/console\.log.*; \/\/ (.*)/g), ([, line]) => `${line}\n`);
      assert.equal(node('--import', './docs-agents.js', `example-${index}.js`), expected.join(''));
    });
  }
});
