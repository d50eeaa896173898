// The worker's side of the channel. The test plays the server, to choose when it reads and writes.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { Worker } from '../src/worker.js';

const START = '{"run":1,"taskId":"t","text":"é"}\n';

async function connected(t, agent) {
  const folder = mkdtempSync(join(tmpdir(), 'a2ax-'));
  const server = createServer().listen(join(folder, 's'));
  const worker = new Worker(agent, join(folder, 's'), {});
  const [socket] = await once(server, 'connection');
  t.after(async () => {
    socket.destroy();
    server.close();
    await worker.untilClosed();
    rmSync(folder, { recursive: true });
  });
  return socket;
}

async function firstLineWith(socket, key) {
  for await (const line of createInterface(socket)) if (key in JSON.parse(line)) return JSON.parse(line);
}

test('lines may come in any pieces, and unknown ones are ignored', async (t) => {
  const socket = await connected(t, (run) => run.text);
  for (const byte of Buffer.from(`{"new":1}\n{"run":7,"cancel":true}\n${START}`)) {
    socket.write(Buffer.of(byte));
    await setImmediate();
  }
  assert.equal((await firstLineWith(socket, 'text')).text, 'é');
});

test('a cancel is answered at once, though the agent goes on', async (t) => {
  const stop = new AbortController();
  const socket = await connected(t, () => once(stop.signal, 'abort'));
  socket.write(`${START}{"run":1,"cancel":true}\n`);
  assert.deepEqual(await firstLineWith(socket, 'run'), { run: 1 });
  stop.abort();
});

test('text goes out while the agent waits', async (t) => {
  const socket = await connected(t, async (run) => {
    await run.write('a');
    await once(run.signal, 'abort');
  });
  socket.write(START);
  assert.deepEqual(await firstLineWith(socket, 'text'), { run: 1, text: 'a' });
});

test('an agent waits while the server reads nothing, and a cancel still reaches it', async (t) => {
  let written = 0;
  const socket = await connected(t, function* () {
    for (; written < 1000; written++) yield 'x'.repeat(10_000);
  });
  socket.write(START);
  for (let turn = 0; turn < 1000; turn++) await setImmediate();
  assert.ok(written > 0 && written < 200, `${written} chunks`);

  socket.write('{"run":1,"cancel":true}\n');
  assert.deepEqual(await firstLineWith(socket, 'end'), { run: 1, end: true });
  assert.ok(written < 1000);
});
