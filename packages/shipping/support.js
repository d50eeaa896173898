import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const PACKAGES = fileURLToPath(new URL('..', import.meta.url));

/**
 * Runs a step that must work, and gives its output.
 * @param {string} cwd
 * @param {string} program
 * @param {...string} args
 * @returns {string}
 */
export function run(cwd, program, ...args) {
  const { status, error, stdout, stderr } = spawnSync(program, args, { cwd, encoding: 'utf8', maxBuffer: Infinity });
  if (status !== 0) throw error ?? new Error(`${program} ${args.join(' ')} ended with ${status}\n${stdout}${stderr}`);
  return stdout;
}
