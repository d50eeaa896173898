// The package against agents on the six SDKs. e2e/peers/README.md says what they answer.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import { Fleet, read } from '@a2ax/client';
import { HUNG, listen, startPeer } from './servers.js';

for (const [peer, bindings] of Object.entries({
  py10: ['jsonrpc', 'rest'],
  py03: ['jsonrpc', 'rest'],
  js10: ['jsonrpc', 'rest'],
  js03: ['jsonrpc'],
  fasta06: ['jsonrpc'],
  fasta2: ['jsonrpc'],
})) {
  test(peer, { timeout: HUNG }, async (t) => {
    const url = await startPeer(t, peer);
    const agents = Object.fromEntries(bindings.map((binding) => [binding, { url, binding }]));
    const fleet = await Fleet.create({ agents });
    t.after(() => fleet.close());

    for (const agent of bindings) {
      await t.test(`${agent}: answers, replies, streams and fails`, async () => {
        assert.equal(await (await fleet.send(agent, 'echo blåbær 🫐')).answer(), 'blåbær 🫐');
        assert.equal(await (await fleet.send(agent, 'say hello')).answer(), 'hello');
        assert.equal(await (await fleet.send(agent, 'chunks 4')).answer(), '0 1 2 3 ');
        await assert.rejects((await fleet.send(agent, 'fail')).result(), { name: 'TaskEndedError' });
      });

      await t.test(`${agent}: gives a file`, async () => {
        const { files } = await read(await (await fleet.send(agent, 'file')).result());
        assert.deepEqual([...Buffer.from(files[0].raw, 'base64')], [...Array(256).keys()]);
      });

      await t.test(`${agent}: is answered through the inbox`, async () => {
        const handle = await fleet.send(agent, 'ask');
        await handle.settled();
        const [{ id }] = await fleet.approvals.list();
        await fleet.approvals.approve(id, 'blue');
        assert.equal(await handle.answer(), 'got blue');
      });
    }

    // fasta2a works on one task at a time, and takes a cancel only after it.
    if (peer.startsWith('fasta')) return;

    await t.test('is canceled', async () => {
      assert.equal(await (await fleet.send('jsonrpc', 'slow 60')).cancel(), 'TASK_STATE_CANCELED');
    });

    await t.test('pushes to a webhook', async (t) => {
      const rarely = await Fleet.create({ agents, streaming: false, minPollMs: 3_600_000 });
      t.after(() => rarely.close());
      const webhook = rarely.webhook('jsonrpc', { token: 'the-token' });
      const server = createServer(async (incoming, reply) => {
        const init = { method: 'POST', headers: incoming.headers, body: Readable.toWeb(incoming), duplex: 'half' };
        const response = await webhook(new Request('http://127.0.0.1/', init)).catch(() => ({ status: 503 }));
        reply.writeHead(response.status).end();
      });
      const handle = await rarely.send('jsonrpc', 'slow 1', { push: webhook.config(await listen(t, server)) });
      assert.equal(await handle.answer(), 'done');
    });

    if (peer !== 'js10') return;

    await t.test('is reached from CommonJS, and the program exits', () => {
      const program = `import('@a2ax/client').then(async ({ Fleet }) => {
        const fleet = await Fleet.create({ agents: { a: process.argv[1] } });
        console.log(await (await fleet.send('a', 'chunks 2')).answer());
      })`;
      const printed = execFileSync(process.execPath, ['--input-type=commonjs', '-e', program, url], { timeout: HUNG });
      assert.equal(String(printed), '0 1 \n');
    });
  });
}

test('an agent that is down is unreachable, so a send is safe to repeat', async (t) => {
  const server = createServer();
  const url = await listen(t, server);
  await new Promise((closed) => server.close(closed));
  const fleet = await Fleet.create({ agents: { a: url }, retry: { retries: 0 } });
  await assert.rejects(fleet.send('a', 'x'), { code: 'unreachable', mayHaveRun: false, message: /ECONNREFUSED/ });
  assert.equal(fleet.status('a').state, 'closed');
});
