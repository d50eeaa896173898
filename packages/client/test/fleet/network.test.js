// The way to the network in Node.js, on real sockets. A client's first request takes `fetch`, and later ones its dispatcher.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { Client } from '@a2ax/client';
import { gate } from './support.js';

const GLOBAL_DISPATCHER = Symbol.for('undici.globalDispatcher.1');
const JSON_TYPE = { 'content-type': 'application/json' };

function taskReply(text = 'hi') {
  const state = 'TASK_STATE_COMPLETED';
  const task = { id: 't', contextId: 'c', status: { state }, artifacts: [{ artifactId: 'a', parts: [{ text }] }] };
  return JSON.stringify({ jsonrpc: '2.0', id: 1, result: task });
}

function answer(_, reply) {
  reply.writeHead(200, JSON_TYPE).end(taskReply());
}

async function listen(t, handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}/rpc?key=1` };
}

/** A client that has made its first call. The later ones go to `handle`. */
async function warmClient(t, handle, options = {}) {
  const requests = [];
  const { server, url } = await listen(t, (request, reply) => {
    requests.push(request);
    (requests.length === 1 ? answer : handle)(request, reply);
  });
  const client = await Client.create({ url, discover: false, retry: { retries: 0 }, ...options });
  t.after(() => client.close());
  await client.getTask('t');
  return { client, server, requests };
}

async function textOf(client) {
  return (await client.getTask('t')).artifacts[0].parts[0].text;
}

function cameByFetch({ headers }) {
  return 'sec-fetch-mode' in headers;
}

test('a later call leaves fetch out, and is the same request', async (t) => {
  const { client, requests } = await warmClient(t, answer, { token: 'secret' });
  assert.equal(await textOf(client), 'hi');
  assert.deepEqual(requests.map(cameByFetch), [true, false]);
  const [first, second] = requests;
  assert.equal(second.url, first.url);
  const comparable = ({ headers }) => ({ ...headers, 'sec-fetch-mode': '', 'accept-encoding': '' });
  assert.deepEqual(comparable(second), comparable(first));
});

test('a reply is decoded as fetch would, whatever was asked for', async (t) => {
  const withoutTrailer = (text) => gzipSync(text).subarray(0, -8);
  for (const [encoding, compress] of [
    ['br', brotliCompressSync],
    ['deflate', deflateSync],
    ['gzip', withoutTrailer],
  ]) {
    const headers = { ...JSON_TYPE, 'content-encoding': encoding };
    const { client } = await warmClient(t, (_, reply) => reply.writeHead(200, headers).end(compress(taskReply())));
    assert.equal(await textOf(client), 'hi', encoding);
  }
});

test('a misdirected request is repeated', async (t) => {
  const handle = (request, reply) => (cameByFetch(request) ? answer(request, reply) : reply.writeHead(421).end());
  const { client, requests } = await warmClient(t, handle);
  assert.equal(await textOf(client), 'hi');
  assert.deepEqual(requests.map(cameByFetch), [true, false, true]);
});

test('a replaced fetch sees every call', async (t) => {
  const { client, requests } = await warmClient(t, answer);
  const own = globalThis.fetch;
  globalThis.fetch = (url, init) => own(url, { ...init, headers: { ...init.headers, 'x-seen': 'yes' } });
  t.after(() => (globalThis.fetch = own));
  await textOf(client);
  assert.equal(requests[1].headers['x-seen'], 'yes');
});

test('a global dispatcher, such as a proxy, sees every call', async (t) => {
  const { client } = await warmClient(t, answer);
  const dispatch = t.mock.method(globalThis[GLOBAL_DISPATCHER], 'dispatch');
  await textOf(client);
  assert.equal(dispatch.mock.callCount(), 1);
});

test('a large reply arrives whole, plain or gzipped', async (t) => {
  const text = Array.from({ length: 300_000 }, (_, index) => index).join('é');
  const plain = await warmClient(t, (_, reply) => reply.writeHead(200, JSON_TYPE).end(taskReply(text)));
  assert.equal(await textOf(plain.client), text);
  const gzipped = await warmClient(t, (_, reply) => {
    reply.writeEarlyHints({ link: '</a>; rel=preload' });
    reply.writeHead(200, { ...JSON_TYPE, 'Content-Encoding': 'gzip' }).end(gzipSync(taskReply(text)));
  });
  assert.equal(await textOf(gzipped.client), text);
  assert.equal(gzipped.requests[1].headers['accept-encoding'], 'gzip');
});

test('a gzipped reply is limited by its unpacked size', async (t) => {
  const bomb = gzipSync(taskReply('x'.repeat(1 << 22)));
  const send = (_, reply) => reply.writeHead(200, { ...JSON_TYPE, 'content-encoding': 'gzip' }).end(bomb);
  const { client } = await warmClient(t, send, { maxBodyBytes: 100_000, maxOutputBytes: 100_000 });
  await assert.rejects(textOf(client), { code: 'too-large' });
});

test('a reply that breaks off may have run, and a refused connection has not', async (t) => {
  const { client, server } = await warmClient(t, (request, reply) => {
    reply.writeHead(200, JSON_TYPE).write('{"jsonrpc"', () => request.socket.destroy());
  });
  await assert.rejects(textOf(client), { code: 'interrupted', mayHaveRun: true });
  server.close().closeAllConnections();
  // Lets the client notice that its idle connections have closed.
  await setTimeout(50);
  await assert.rejects(textOf(client), { code: 'unreachable', mayHaveRun: false });
});

test('an abort closes the connection, before the reply and within it', async (t) => {
  for (const startsReply of [false, true]) {
    const arrived = gate();
    const closed = gate();
    const { client } = await warmClient(t, (request, reply) => {
      request.socket.on('close', closed.open);
      if (startsReply) reply.writeHead(200, JSON_TYPE).write('{');
      setTimeout(20).then(arrived.open);
    });
    const abandoned = new AbortController();
    const call = client.getTask('t', { signal: abandoned.signal });
    await arrived.opened;
    abandoned.abort();
    await assert.rejects(call, { name: 'AbortError' });
    await closed.opened;
  }
});

test('a redirect takes no credentials to another origin', async (t) => {
  const other = await listen(t, () => assert.fail('the redirect was followed'));
  const location = other.url.replace('127.0.0.1', 'localhost');
  const { client } = await warmClient(t, (_, reply) => reply.writeHead(307, { location }).end(), { token: 'secret' });
  await assert.rejects(textOf(client), { code: 'other-host' });
});

/** The host to which a call for this address goes. */
async function hostCalledFor(url) {
  let called;
  const fetch = async (url) => {
    called = url;
    return new Response(taskReply(), { headers: JSON_TYPE });
  };
  await textOf(await Client.create({ url, discover: false, fetch }));
  return called.split('/')[2];
}

test('a domain is mapped as the URL Standard says', async () => {
  assert.equal(await hostCalledFor('https://Bücher.TEST/a'), 'xn--bcher-kva.test');
  assert.equal(await hostCalledFor('https://fa%C3%9F.test:8443'), 'xn--fa-hia.test:8443');
  assert.equal(await hostCalledFor('https://my_agent.test.'), 'my_agent.test.');
  assert.equal(await hostCalledFor('http://１２７。0。0。1'), '127.0.0.1');
});

test('a domain cannot hide a delimiter', async () => {
  for (const domain of ['a.test%2F.b.test', 'a%40b.test', 'a.test%3A1', 'a%09b.test', 'a.test／b', '%FF.test'])
    await assert.rejects(hostCalledFor(`https://${domain}/`), { code: 'setting' }, domain);
});
