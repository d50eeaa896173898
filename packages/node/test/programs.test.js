// Programs as their users start them, on the packed package, and the manual's examples.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { findBinary } from 'a2ax';
import { run } from '../../shipping/support.js';
import { INTERNAL } from './support.js';

const PACKAGE = fileURLToPath(new URL('..', import.meta.url));
const APP = `
  import { serve } from 'a2ax';

  const never = new Promise(() => {});
  let wasAborted;
  const agents = {
    environment: () => [process.env.API_KEY, process.env.A2A_WORKER, process.noDeprecation, process.argv[2]].join(),
    timer: () => (setTimeout(() => { throw new Error('SECRET'); }), never),
    promise: () => (Promise.reject(new Error('SECRET')), never),
    callback: (run) => (setTimeout(() => run.ask('Why?')), never),
    saving: async (run) => {
      Promise.reject(new Error('SECRET'));
      await run.save(1).catch(() => {});
      wasAborted = run.signal.aborted;
    },
    aborted: () => String(wasAborted),
    pid: () => String(process.pid),
  };
  setInterval(() => {}, 1000);
  serve((run) => (console.log('a stray print'), agents[run.text](run)), { skills: [{ name: 'Look', tags: ['eyes'] }] });
`;

const project = mkdtempSync(join(tmpdir(), 'a2ax-user-'));
after(() => rmSync(project, { recursive: true }));
const write = (name, text) => writeFileSync(join(project, name), text);
Object.assign(process.env, { A2AX_HOME: project, API_KEY: 'key-1' });
// With this, a nested test run would report to ours.
delete process.env.NODE_TEST_CONTEXT;

const [packed] = JSON.parse(run(PACKAGE, 'npm', 'pack', '--json', '--pack-destination', project));
write('package.json', '{ "type": "module" }');
write('served.js', APP);
run(project, 'npm', 'install', '--offline', '--no-audit', '--no-fund', `./${packed.filename}`);
const launcher = join(project, 'node_modules/.bin/a2ax');

async function started(t) {
  const words = ['--no-deprecation', 'served.js', '--listen', '127.0.0.1:0', '--store', 'memory'];
  const program = spawn(process.execPath, words, { cwd: project });
  t.after(() => program.kill('SIGKILL'));
  // The server shares the program's output, so that closes only once both have ended.
  const closed = once(program, 'close');
  let log = '';
  const url = await new Promise((resolve, reject) => {
    program.stdout.resume();
    program.stderr.on('data', (text) => {
      log += text;
      const found = log.match(/Try: a2ax send -u (\S+) /);
      if (found) resolve(found[1]);
    });
    closed.then(() => reject(new Error(log)));
  });
  const call = (...words) => JSON.parse(spawnSync(findBinary(), ['-u', url, ...words]).stdout);
  return { program, closed, call, send: (text) => call('send', '-o', 'reading', text), log: () => log };
}

test('it packs its code, a README and the licence, and nothing else', () => {
  const others = packed.files.map(({ path }) => path).filter((path) => !/^(src|bin)\//.test(path));
  assert.deepEqual(others.sort(), ['LICENSE', 'README.md', 'package.json']);
});

test('a program serves itself with its options and variables, until it is told to stop', async (t) => {
  const { program, closed, call, send, log } = await started(t);
  assert.equal(send('environment').answer, 'key-1,,true,');
  const card = call('card');
  assert.deepEqual([card.name, card.skills[0].tags], ['served', ['eyes']]);

  program.kill('SIGINT');
  assert.deepEqual(await closed, [0, null]);
  assert.match(log(), /a stray print/);
});

test('an error that nothing catches ends only the run that caused it', async (t) => {
  const { program, closed, send, log } = await started(t);
  const worker = send('pid').answer;
  assert.deepEqual([send('timer').reason, send('promise').reason], [INTERNAL, INTERNAL]);
  assert.equal(send('callback').question, 'Why?');
  assert.deepEqual([send('saving').reason, send('aborted').answer], [INTERNAL, 'true']);
  assert.equal(send('pid').answer, worker);

  await t.test('and the server does not outlive a program that is killed', async () => {
    program.kill('SIGKILL');
    await closed;
    assert.match(log(), /Error: SECRET/);
  });
});

test('the launcher passes on arguments, output and the exit status', () => {
  assert.equal(run(project, launcher, '--version'), run(project, findBinary(), '--version'));
  assert.equal(spawnSync(launcher, ['--no-such-flag']).status, 2);
});

test("the launcher takes its platform's package before PATH, and never itself", () => {
  const platform = join(project, `node_modules/@a2ax/cli-${process.platform}-${process.arch}/bin`);
  const other = join(project, 'other');
  const env = { PATH: `${dirname(launcher)}:${other}` };
  const launch = () => spawnSync(process.execPath, [launcher, '/a/b'], { env, encoding: 'utf8' });
  assert.match(launch().stderr, /^cannot start a2ax: cannot find the a2ax binary; install the package @a2ax\/cli-/);

  mkdirSync(other);
  symlinkSync('/bin/echo', join(other, 'a2ax'));
  assert.equal(launch().stdout, '/a/b\n');

  mkdirSync(platform, { recursive: true });
  writeFileSync(join(platform, 'a2ax'), '#!/bin/sh\necho packaged', { mode: 0o755 });
  assert.equal(launch().stdout, 'packaged\n');
});

test("the manual's examples have types and pass their tests", () => {
  const read = (path) => readFileSync(join(PACKAGE, path), 'utf8');
  const examples = [...read('../../docs/node.md').matchAll(/```js\n(\/\/ (\S+)\n[^]*?)```/g)];
  for (const [, text, name] of examples) write(name, text);
  assert.ok(examples[0][1].includes(read('../../examples/node/shout.js')));
  for (const page of ['README.md', '../../docs/from/eidentic.md']) assert.ok(read(page).includes(examples[0][1]), page);

  symlinkSync(join(PACKAGE, '../node_modules/@types'), join(project, 'node_modules/@types'));
  const compilerOptions = { strict: true, checkJs: true, noEmit: true, skipLibCheck: true, module: 'nodenext' };
  const files = examples.map(([, , name]) => name);
  write('tsconfig.json', JSON.stringify({ compilerOptions: { ...compilerOptions, types: ['node'] }, files }));
  assert.equal(run(project, join(PACKAGE, '../node_modules/.bin/tsc')), '');
  assert.match(run(project, process.execPath, '--test', '--test-reporter=tap', 'agents.test.js'), /# pass 2/);
});
