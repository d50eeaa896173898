// Finds the a2ax binary, and runs it in this process's place.

import { spawn } from 'node:child_process';
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { constants } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { isatty } from 'node:tty';

const IS_WINDOWS = process.platform === 'win32';
const NAME = IS_WINDOWS ? 'a2ax.exe' : 'a2ax';
const PACKAGE = `@a2ax/cli-${process.platform}-${process.arch}`;

/** @type {typeof import('./api.js').findBinary} */
export function findBinary() {
  const chosen = process.env.A2AX_BINARY;
  if (chosen) {
    if (!isFile(chosen)) throw new Error(`A2AX_BINARY is ${chosen}, which is not a file; correct it or unset it`);
    return resolve(chosen);
  }
  const moduleFolders = createRequire(import.meta.url).resolve.paths(PACKAGE) ?? [];
  const packaged = moduleFolders.map((folder) => join(folder, PACKAGE, 'bin', NAME)).find(isFile);
  if (packaged) return packaged;

  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  // npm puts this package's launcher on PATH under the same name, and that would start itself forever.
  const onPath = folders.map((folder) => resolve(folder, NAME)).find((path) => isFile(path) && !isScript(path));
  if (onPath) return onPath;
  throw new Error(`cannot find the a2ax binary; install the package ${PACKAGE}, or set A2AX_BINARY to its path`);
}

/** @param {string} path */
function isFile(path) {
  try {
    return statSync(path).isFile();
  } catch {
    // PATH may name a folder that this user cannot enter.
    return false;
  }
}

/** @param {string} path */
function isScript(path) {
  const start = Buffer.alloc(2);
  const file = openSync(path, 'r');
  readSync(file, start);
  closeSync(file);
  return start.toString() === '#!';
}

/**
 * Node.js 20 cannot replace its process, so this one stays to pass on signals and the exit status.
 * @param {string[]} words
 * @param {'command' | 'server'} role A command shares the terminal. A server's input is a pipe that closes if we die.
 */
export function becomeBinary(words, role) {
  // A second signal ends a server's drain, so each must arrive once. Apart from our process group, it has only ours.
  const detached = role === 'server' && !IS_WINDOWS;
  const getsCtrlC = IS_WINDOWS || (!detached && [0, 1, 2].some(isatty));
  try {
    const input = role === 'server' ? 'pipe' : 'inherit';
    const child = spawn(findBinary(), words, { stdio: [input, 'inherit', 'inherit'], detached });
    process.on('SIGINT', () => getsCtrlC || child.kill('SIGINT'));
    process.on('SIGTERM', () => child.kill('SIGTERM'));
    if (!IS_WINDOWS) process.on('SIGHUP', () => child.kill('SIGHUP'));
    child.on('error', cannotStart);
    child.on('exit', (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
  } catch (error) {
    cannotStart(/** @type {Error} */ (error));
  }
}

/** @param {Error} error */
function cannotStart(error) {
  console.error(`cannot start a2ax: ${error.message}`);
  process.exit(1);
}
