// Generated TypeScript, from a card of awkward skills: through tsc, and then to an agent behind a hub.

import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { answerOf, createHub } from '@a2ax/client';
import { expect } from '@playwright/test';
import { buildSync } from 'esbuild';
import { BINARY, Served, test } from './rig.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const CARD = here('../../../crates/a2ax/tests/codegen/awkward.json');
const ids = JSON.parse(readFileSync(CARD, 'utf8')).skills.map(({ id }) => id);
const example = readFileSync(here('../../../docs/codegen.md'), 'utf8').split('```ts\n')[1].split('```')[0];

/** Answers with the metadata that it was sent. */
const AGENT = `
const { message } = JSON.parse(require('fs').readFileSync(0, 'utf8'));
console.log(JSON.stringify({ text: JSON.stringify(message.metadata) }));`;

const PAGE = `
import { answerOf, createHub } from '@a2ax/client';
import { HubProvider } from '@a2ax/client/react';
import { createRoot } from 'react-dom/client';
import { type SkillId, sendClass, useSkillTask } from './skills.js';

const hub = createHub({ url: 'http://127.0.0.1:8080', token: 'her-secret' });
export const known: SkillId[] = ['3', '__proto__', ''];
// @ts-expect-error: the card has no such skill
export const unknown: SkillId = 'missing';
// @ts-expect-error: the function chooses the skill
export const other = () => sendClass(hub, 'travel', 'hi', { skillId: 'self' });

function Ask() {
  const { send, task, skillId } = useSkillTask('travel');
  return <button onClick={() => send(skillId satisfies 'skill-task')}>{task ? answerOf(task) : 'Ask'}</button>;
}
createRoot(document.getElementById('app')!).render(<HubProvider hub={hub}><Ask /></HubProvider>);`;

const run = (program, ...words) =>
  promisify(execFile)(program, words).then(
    ({ stdout }) => stdout,
    (error) => Promise.reject(new Error(error.message + error.stdout)),
  );

const agent = new Served(['serve', '--no-auth', '--json-lines', '--', process.execPath, '-e', AGENT], /Try: .*\n/);
test.beforeAll(() => agent.start());
test.afterAll(() => agent.remove());

test('generated TypeScript passes tsc, and each function asks for its skill', async ({ page, demo }, info) => {
  const site = createServer((request, response) =>
    response.end(
      request.url === '/app.js' ? app : '<!doctype html><meta charset=utf-8><p id=app></p><script src=app.js></script>',
    ),
  );
  await once(site.listen(0, '127.0.0.1').unref(), 'listening');
  const origin = `http://127.0.0.1:${site.address().port}`;
  const hub = await demo('--token', 'ana=her-secret', '--allow-origin', origin, '--upstream', `travel=${agent.url}`);

  // The folder is below the workspace, so it finds the client as a user's project would.
  const file = (name) => info.outputPath(name);
  mkdirSync(file(''), { recursive: true });
  await run(BINARY, 'codegen', CARD, '--hooks', '--out', file('skills.ts'));
  writeFileSync(file('example.ts'), example.replace('http://127.0.0.1:8080', hub.url));
  writeFileSync(file('page.tsx'), PAGE.replace('http://127.0.0.1:8080', hub.url));
  const compilerOptions = { rootDir: '.', outDir: 'out', noUnusedLocals: true, stripInternal: true };
  const config = { extends: here('../../client/tsconfig.json'), compilerOptions, include: ['*.ts', '*.tsx'] };
  writeFileSync(file('tsconfig.json'), JSON.stringify(config));
  await run(here('../../node_modules/.bin/tsc'), '--project', file('tsconfig.json'));
  expect(readFileSync(file('out/skills.d.ts'), 'utf8').match(/declare function send/g)).toHaveLength(ids.length);

  const { skills, ...functions } = await import(pathToFileURL(file('out/skills.js')));
  expect(Object.keys(skills).sort()).toEqual([...new Set(ids)].sort());
  const [client, asked] = [createHub({ url: hub.url, token: 'her-secret' }), []];
  for (const name of Object.keys(functions).filter((name) => name.startsWith('send'))) {
    const sent = await functions[name](client, 'travel', 'hi', { metadata: { 'a2aq/skillId': 'other', seat: 12 } });
    const metadata = JSON.parse(answerOf(await sent.result()));
    expect(metadata.seat).toBe(12);
    asked.push(metadata['a2aq/skillId']);
  }
  expect(asked.sort()).toEqual(ids.toSorted());

  expect(await run(process.execPath, file('out/example.js'))).toBe('{"a2aq/skillId":"BookFlight"}\n');

  const [{ text: app }] = buildSync({ entryPoints: [file('out/page.js')], bundle: true, write: false }).outputFiles;
  await page.goto(origin);
  await page.getByRole('button').click();
  await expect(page.getByRole('button')).toHaveText('{"a2aq/skillId":"skill-task"}');
});
