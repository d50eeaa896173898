// What users install through our packages. The dashboard's build checks what it bundles.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { requireAllowed } from './licenses.js';
import { PACKAGES, run } from './support.js';

for (const [folder, lock, selector] of [
  ['client', '.', '#@a2ax/client, #@a2ax/client .prod'],
  ['n8n-nodes-a2ax', 'n8n-nodes-a2ax', '.prod'],
  ['pi-a2ax', 'pi-a2ax', '.prod'],
]) {
  test(`${folder} brings only allowed licences`, () => {
    const own = JSON.parse(readFileSync(join(PACKAGES, folder, 'package.json'), 'utf8'));
    const found = JSON.parse(run(join(PACKAGES, lock), 'npm', 'query', '--package-lock-only', selector));
    const names = found.map(({ name }) => name);
    for (const name of [own.name, ...Object.keys({ ...own.dependencies, ...own.optionalDependencies })])
      assert.ok(names.includes(name), `${name} is not in the lock`);
    requireAllowed(found);

    // A host such as n8n has terms of its own, so npm must not install it on our behalf.
    for (const peer of Object.keys(own.peerDependencies ?? {}))
      assert.ok(own.peerDependenciesMeta?.[peer]?.optional, `the peer ${peer} is not optional`);
  });
}

test('a licence passes only if it is listed, or offers a listed choice', () => {
  const check = (license) => requireAllowed([{ name: 'some', version: '1.0.0', license }]);
  for (const license of ['MIT', '(GPL-3.0-only OR Apache-2.0)']) assert.doesNotThrow(() => check(license));
  for (const license of ['GPL-3.0-only', '(MIT OR ISC) AND GPL-3.0-only', 'MIT-0', 'SEE LICENSE IN MIT', '', undefined])
    assert.throws(() => check(license), /some@1\.0\.0/);
});
