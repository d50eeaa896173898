// Compiles crates/wasm and crates/wasm-codegen, and writes each with its glue as one file of JavaScript in dist/fleet.
// A2AX_WASM_MODULE names the module.js of an earlier build, to take with its neighbours in place of compiling.

import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { buildSync, transformSync } from 'esbuild';
import { pack } from './packing/pack.js';

const TARGET = 'wasm32-unknown-unknown';
/** Each crate, by the name of its file. */
const CRATES = { module: 'a2ax-wasm', 'codegen-module': 'a2ax-wasm-codegen' };

const here = dirname(fileURLToPath(import.meta.url));
const client = join(here, '..');
const root = join(client, '..', '..');
/** Where build/toolchain installs. */
const tools = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'a2ax-wasm');
/** A folder of its own, since its compiler may be another than that of the native builds. */
const targetDir = join(root, 'target', 'wasm');
const packages = Object.values(CRATES).flatMap((crate) => ['-p', crate]);

function fail(message) {
  console.error(message);
  process.exit(1);
}

function output(command, args) {
  return spawnSync(command, args, { cwd: root, encoding: 'utf8', maxBuffer: Infinity }).stdout?.trim() ?? '';
}

/** Prints only to stderr, because `npm pack` gives its result on stdout. */
function run(command, args, env) {
  const { status, error } = spawnSync(command, args, { cwd: root, env, stdio: ['ignore', 2, 2] });
  if (status !== 0) fail(`${command} failed${error ? `: ${error.message}` : ''}`);
}

/** The PATH whose Rust has the target: the user's own, or else the installed one. */
function rustPath() {
  if (existsSync(output('rustc', ['--print', 'target-libdir', '--target', TARGET]))) return process.env.PATH;
  const installed = join(tools, 'rust', 'bin');
  if (existsSync(installed)) return installed + delimiter + process.env.PATH;
  return fail(`Rust lacks the target ${TARGET}. Run: rustup target add ${TARGET}`);
}

/** The command must have exactly the version of the crate. */
function bindgen() {
  const [, version] = /name = "wasm-bindgen"\s+version = "(.+?)"/.exec(readFileSync(join(root, 'Cargo.lock'), 'utf8'));
  const candidates = ['wasm-bindgen', join(tools, `bindgen-${version}`, 'bin', 'wasm-bindgen')];
  const found = candidates.find((command) => output(command, ['--version']).split(' ')[1] === version);
  return found ?? fail(`wasm-bindgen ${version} is missing. Run: cargo install wasm-bindgen-cli --version ${version}`);
}

function compile(manifest) {
  // A panic's message would otherwise hold the builder's folders.
  const cargoHome = process.env.CARGO_HOME ?? join(homedir(), '.cargo');
  const flags = [
    `--remap-path-prefix=${join(cargoHome, 'registry', 'src')}=registry`,
    // A function's name then has its type arguments, for sorting by name and for size profiles.
    '-Csymbol-mangling-version=v0',
    // Functions with small stack frames have short offsets, and look alike.
    '-Cllvm-args=-inline-max-stacksize=32',
  ];
  const env = { ...process.env, PATH: rustPath(), CARGO_ENCODED_RUSTFLAGS: flags.join('\x1f') };
  const options = ['--profile', 'wasm', '--target', TARGET, '--target-dir', targetDir];
  run('cargo', ['build', '--quiet', '--manifest-path', manifest, ...packages, ...options], env);
}

function changedAt(file) {
  return statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

function isStale(file, source) {
  const scripts = readdirSync(here, { recursive: true }).map((name) => join(here, name));
  return [source, ...scripts].some((input) => changedAt(input) >= changedAt(file));
}

/** Makes the module smaller once it is compressed, and drops its names. */
function optimize(file) {
  const wasmOpt = join(dirname(fileURLToPath(import.meta.resolve('binaryen'))), 'bin', 'wasm-opt');
  // Inlining and merging save bytes that compression saves better.
  const skipped = ['--skip-pass=inlining-optimizing', '--skip-pass=merge-similar-functions'];
  // Functions with like names have like code. Rust puts only the far end of the stack at low addresses.
  const passes = ['-Oz', '--low-memory-unused', '--reorder-functions-by-name'];
  run(process.execPath, [wasmOpt, file, '--output', file, ...skipped, ...passes]);
  return readFileSync(file);
}

/** Source text that defines `unpacking.unpack`. */
function unpacker() {
  const entryPoints = [join(here, 'packing', 'unpack.js')];
  const options = { bundle: true, minify: true, globalName: 'unpacking', target: 'es2022', write: false };
  return buildSync({ entryPoints, ...options }).outputFiles[0].text;
}

function writeModule(command, name, crate) {
  const wasm = join(targetDir, TARGET, 'wasm', `${crate.replaceAll('-', '_')}.wasm`);
  const module = join(targetDir, `${name}.js`);
  if (!isStale(module, wasm)) return;
  // `--debug` makes the glue check types. Without it, a number in place of a string corrupts the module's memory.
  const options = ['--debug', '--no-typescript', '--omit-default-module-path', '--no-demangle'];
  run(command, [wasm, '--target', 'web', '--out-dir', targetDir, '--out-name', 'glue', ...options]);
  const packed = pack(optimize(join(targetDir, 'glue_bg.wasm'))).toString('base64');
  const exports = `export const { unpack } = unpacking;\nexport const packed = '${packed}';\n`;
  const { code: glue } = transformSync(readFileSync(join(targetDir, 'glue.js'), 'utf8'), { minifyWhitespace: true });
  const text = [glue, unpacker(), exports].join('\n');
  writeFileSync(module, text);
  console.error(`${name}.js is ${gzipSync(text).length} bytes gzipped`);
}

/** Most licences ask that their text go with the compiled code. */
function collectLicenses(manifest) {
  const file = join(targetDir, 'licenses.txt');
  if (!isStale(file, join(root, 'Cargo.lock'))) return;
  const edges = ['--edges', 'normal,no-proc-macro', '--prefix', 'none'];
  const tree = output('cargo', ['tree', '--manifest-path', manifest, '--target', TARGET, ...packages, ...edges]);
  const linked = new Set(tree.split('\n').map((line) => line.split(' ', 2).join(' ')));
  const metadata = output('cargo', ['metadata', '--locked', '--format-version', '1', '--filter-platform', TARGET]);
  const cratesByText = new Map();
  for (const { name, version, license, source, manifest_path } of JSON.parse(metadata).packages) {
    if (!source || !linked.has(`${name} v${version}`)) continue;
    const folder = dirname(manifest_path);
    const files = readdirSync(folder).filter((file) => /^(licen[sc]e|copying|notice)/i.test(file));
    const text = files.map((file) => readFileSync(join(folder, file), 'utf8')).join('\n');
    cratesByText.set(text, `${cratesByText.get(text) ?? ''}== ${name} ${version}: ${license}\n`);
  }
  if (cratesByText.size === 0) fail('cargo tree listed no crates');
  writeFileSync(file, Array.from(cratesByText, ([text, crates]) => `${crates}\n${text}\n`).join(''));
}

function build() {
  const command = bindgen();
  const manifest = output(process.execPath, [join(here, 'workspace.js')]) || fail('workspace.js failed');
  compile(manifest);
  for (const [name, crate] of Object.entries(CRATES)) writeModule(command, name, crate);
  collectLicenses(manifest);
  return targetDir;
}

const built = process.env.A2AX_WASM_MODULE ? dirname(process.env.A2AX_WASM_MODULE) : build();
const src = join(client, 'src', 'fleet');
const dist = join(client, 'dist', 'fleet');
mkdirSync(dist, { recursive: true });
copyFileSync(join(built, 'licenses.txt'), join(dist, 'licenses.txt'));
for (const name of Object.keys(CRATES)) {
  copyFileSync(join(built, `${name}.js`), join(dist, `${name}.js`));
  // The unit tests bundle the sources.
  copyFileSync(join(built, `${name}.js`), join(src, `${name}.js`));
  // The declarations that tsc writes refer to this one.
  copyFileSync(join(src, `${name}.d.ts`), join(dist, `${name}.d.ts`));
}
