// `serve`: a program starts the server, and the server starts the same program as its worker.

import { parse } from 'node:path';
import { becomeBinary } from './binary.js';
import { Worker } from './worker.js';

let isUnderTest = false;

/** Lets a test import a program that ends in `serve`. */
export function disableServe() {
  isUnderTest = true;
}

/** @type {typeof import('./api.js').serve} */
export function serve(agent, options = {}) {
  if (typeof agent !== 'function') throw new TypeError(`an agent is a function that takes a run, not ${typeof agent}`);
  if (isUnderTest) return;
  const [, script, ...flags] = process.argv;
  if (script === undefined) throw new Error('serve starts this program again, so put it in a file');

  const address = process.env.A2A_WORKER;
  if (address === undefined) {
    const command = [process.execPath, ...process.execArgv, script];
    becomeBinary(['serve', '--worker', '--inherit-env', '--stop-on-eof', ...flags, '--', ...command], 'server');
    return;
  }
  // Removed, so that no child process takes it for its own.
  delete process.env.A2A_WORKER;
  void work(new Worker(agent, address, { ...options, name: options.name ?? parse(script).name }));
}

/** @param {Worker} worker */
async function work(worker) {
  // Node.js brings unhandled rejections here too.
  process.on('uncaughtException', (error) => {
    const hasOwnHandler = process.listenerCount('uncaughtException') > 1;
    if (worker.blame(error) || hasOwnHandler) return;
    console.error(error);
    process.exit(1);
  });
  // SIGTERM follows the closing of the channel at once, and would cut the runs' cleanup short.
  process.on('SIGTERM', () => worker.close());
  await worker.untilClosed();
  // The program's timers and connections would keep it alive.
  process.exit();
}
