// Starts the checkout's real agents on loopback.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';

export const CHECKOUT = process.env.A2AX_CHECKOUT;
/** It only bounds a hang. Every step waits for an event. */
export const HUNG = 240_000;

/** Ends the server's process group when its input closes, which happens however the tests end. */
const KEEPER = '("$@"; kill -KILL 0) & read -r _; kill -KILL 0';

/** Some peers put gRPC on the port after their own. */
async function twoFreePorts() {
  for (;;) {
    const first = createServer().listen(0, '127.0.0.1');
    await once(first, 'listening');
    const { port } = first.address();
    const second = createServer().listen(port + 1, '127.0.0.1');
    const isFree = await once(second, 'listening').then(Boolean, () => false);
    await Promise.all([first, second].map((server) => new Promise((closed) => server.close(closed))));
    if (isFree) return port;
  }
}

/** Runs a program with a free port as its last argument, until `t` ends. Gives its address once `path` answers. */
async function serve(t, program, path, env = {}) {
  const port = await twoFreePorts();
  const scratch = mkdtempSync(join(tmpdir(), 'a2ax-agent-'));
  const keeper = spawn('sh', ['-c', KEEPER, 'keeper', ...program, String(port)], {
    cwd: scratch,
    env: { ...process.env, ...env, TMPDIR: scratch, XDG_DATA_HOME: scratch },
    stdio: ['pipe', 'ignore', 'pipe'],
    detached: true,
  });
  let said = '';
  keeper.stderr.on('data', (text) => (said = (said + text).slice(-4000)));
  const ended = once(keeper, 'exit');
  t.after(async () => {
    keeper.stdin.destroy();
    await ended;
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  });
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(url + path).catch(() => false))) {
    if (keeper.signalCode !== null) throw new Error(`${program.join(' ')} did not start:\n${said}`);
    await setTimeout(100);
  }
  return url;
}

const CARD = '/.well-known/agent-card.json';

export function startPeer(t, name) {
  return serve(t, [join(CHECKOUT, 'e2e/peers/peers'), 'serve', name], CARD);
}

export function startModel(t) {
  return serve(t, ['python3', join(CHECKOUT, 'e2e/frameworks/model.py')], '/');
}

export async function startFramework(t, name, path, model) {
  const program = [join(CHECKOUT, 'e2e/frameworks/frameworks'), 'serve', name];
  return (await serve(t, program, path + CARD, { MODEL_URL: `${model}/v1` })) + path;
}

/** Makes an HTTP server listen until `t` ends, and gives its address. */
export async function listen(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
