// Compiles crates/wasm, and writes it with its glue as one file of JavaScript: dist/fleet/module.js.
// A2AX_WASM_MODULE names such a file from an earlier build, to take in place of compiling.

import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';

const TARGET = 'wasm32-unknown-unknown';

const script = fileURLToPath(import.meta.url);
const client = join(dirname(script), '..');
const root = join(client, '..', '..');
/** Where build/toolchain installs. */
const tools = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'a2ax-wasm');
/** A folder of its own, since its compiler may be another than that of the native builds. */
const targetDir = join(root, 'target', 'wasm');

function fail(message) {
  console.error(message);
  process.exit(1);
}

function output(command, args) {
  return spawnSync(command, args, { cwd: root, encoding: 'utf8' }).stdout?.trim() ?? '';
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

function compile() {
  // A panic's message would otherwise hold the builder's folders.
  const cargoHome = process.env.CARGO_HOME ?? join(homedir(), '.cargo');
  const flags = `--remap-path-prefix=${join(cargoHome, 'registry', 'src')}=registry`;
  const env = { ...process.env, PATH: rustPath(), CARGO_ENCODED_RUSTFLAGS: flags };
  const options = ['--profile', 'wasm', '--target', TARGET, '--target-dir', targetDir];
  run('cargo', ['build', '--quiet', '--locked', '-p', 'a2ax-wasm', ...options], env);
  return join(targetDir, TARGET, 'wasm', 'a2ax_wasm.wasm');
}

function build() {
  const command = bindgen();
  const wasm = compile();
  const module = join(targetDir, 'module.js');
  const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changedAt(module) > Math.max(changedAt(wasm), changedAt(script))) return module;

  const options = ['--no-typescript', '--omit-default-module-path', '--remove-name-section'];
  run(command, [wasm, '--target', 'web', '--out-dir', targetDir, '--out-name', 'glue', ...options]);
  const packed = gzipSync(readFileSync(join(targetDir, 'glue_bg.wasm')), { level: 9 }).toString('base64');
  const text = `${readFileSync(join(targetDir, 'glue.js'), 'utf8')}\nexport const packed = '${packed}';\n`;
  const size = gzipSync(text).length;
  console.error(`the module is ${size} bytes gzipped`);
  writeFileSync(module, text);
  return module;
}

const module = process.env.A2AX_WASM_MODULE || build();
mkdirSync(join(client, 'dist', 'fleet'), { recursive: true });
copyFileSync(module, join(client, 'dist', 'fleet', 'module.js'));
// The unit tests bundle the sources.
copyFileSync(module, join(client, 'src', 'fleet', 'module.js'));
// The declarations that tsc writes refer to this one.
copyFileSync(join(client, 'src', 'fleet', 'module.d.ts'), join(client, 'dist', 'fleet', 'module.d.ts'));
