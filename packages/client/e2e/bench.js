// The package beside @a2a-js/sdk, in the CPU time of the calling process: `e2e/typescript bench`.
// Each figure comes from a process of its own, and each round has all of them in turn.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { Client, Fleet } from '@a2ax/client';

const CALLS = Number(process.env.CALLS ?? 2000);
const ROUNDS = Number(process.env.ROUNDS ?? 3);
const TASKS = 1000;

async function sdkAt(url) {
  const peers = process.env.PEERS_HOME ?? join(homedir(), '.cache', 'a2a-peers');
  const { load } = await import(pathToFileURL(join(peers, 'js10', 'load.mjs')));
  const { ClientFactory } = await load('@a2a-js/sdk/client');
  const { Role } = await load('@a2a-js/sdk');
  const client = await new ClientFactory().createFromUrl(url);
  const request = (value) => ({
    message: { messageId: randomUUID(), role: Role.ROLE_USER, parts: [{ content: { $case: 'text', value } }] },
  });
  return { client, request };
}

/** Each gives a function that makes one call, and gives the text that came back. */
const CALLERS = {
  'get a2ax': async (url, fetch) => {
    const client = await Client.create({ url, fetch });
    return async () => (await client.getTask('t')).artifacts[0].parts[0].text;
  },
  'get sdk': async (url) => {
    const { client } = await sdkAt(url);
    return async () => (await client.getTask({ id: 't' })).artifacts[0].parts[0].content.value;
  },
  'send a2ax': async (url, fetch) => {
    const client = await Client.create({ url, fetch });
    return async () => (await client.send('1', { streaming: false })).reading.answer;
  },
  'send sdk': async (url) => {
    const { client, request } = await sdkAt(url);
    return async () => (await client.sendMessage(request('1'))).artifacts[0].parts[0].content.value;
  },
  'stream a2ax': async (url, fetch) => {
    const fleet = await Fleet.create({ agents: { a: url }, fetch });
    return async () => (await fleet.send('a', '20')).answer();
  },
  'stream sdk': async (url) => {
    const { client, request } = await sdkAt(url);
    return async () => {
      let text = '';
      for await (const { payload } of client.sendMessageStream(request('20'))) {
        if (payload.$case === 'artifactUpdate') text += payload.value.artifact.parts[0].content.value;
      }
      return text;
    };
  },
};

async function cpuMicros(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

/** A name that ends in `fetch` supplies that function, so that a2ax cannot go past it to Node's dispatcher. */
async function perCall(url, name) {
  const [kind, caller, option] = name.split(' ');
  const call = await CALLERS[`${kind} ${caller}`](url, option === 'fetch' ? fetch : undefined);
  const calls = async () => {
    for (let count = 0; count < CALLS; count++) assert.match(await call(), /^a few words/);
  };
  await calls();
  return (await cpuMicros(calls)) / CALLS;
}

/** A page's view of the task is kept current meanwhile. */
async function perChunk(url, chunks) {
  const fleet = await Fleet.create({ agents: { a: url } });
  const stream = async (chunks) => {
    const handle = await fleet.send('a', String(chunks));
    const stop = fleet.watch({ kind: 'task', agent: 'a', taskId: handle.taskId }, () => {});
    assert.equal((await handle.answer()).length, chunks * 'a few words of a model '.length);
    stop();
  };
  await stream(20_000);
  return (await cpuMicros(() => stream(Number(chunks)))) / chunks;
}

/** The bytes that stay after each wave of tasks that were all watched at once. */
async function memory(url) {
  const cache = { keepUnusedMs: 0 };
  const fleet = await Fleet.create({ agents: { a: url }, maxStreams: TASKS, cache });
  const wave = async () => {
    const handles = await Promise.all(Array.from({ length: TASKS }, () => fleet.send('a', 'hold')));
    await fetch(`${url}/release`);
    await Promise.all(handles.map((handle) => handle.answer()));
  };
  const sizes = [];
  // The ledger lists the newest 10,000 tasks, so the first ten waves fill that.
  for (let count = 0; count < 40; count++) {
    await wave();
    for (let pass = 0; pass < 3; pass++) {
      globalThis.gc();
      await setTimeout(50);
    }
    assert.equal(fleet.cache.entries().length, 0);
    const { heapUsed, external } = process.memoryUsage();
    sizes.push(heapUsed + external);
  }
  return sizes;
}

const [measure, url, argument] = process.argv.slice(2);
if (measure) {
  console.log(JSON.stringify(await { perCall, perChunk, memory }[measure](url, argument)));
  process.exit();
}

const agent = spawn(process.execPath, ['bench-agent.js'], { stdio: ['pipe', 'pipe', 'inherit'] });
const address = `http://127.0.0.1:${Number(await once(agent.stdout, 'data'))}`;
const run = (measure, argument = '') =>
  JSON.parse(
    execFileSync(process.execPath, ['--expose-gc', fileURLToPath(import.meta.url), measure, address, argument]),
  );

function medians(measure, names) {
  const rounds = Array.from({ length: ROUNDS }, () => names.map((name) => run(measure, name)));
  return names.map((_, index) => rounds.map((round) => round[index]).sort((a, b) => a - b)[ROUNDS >> 1]);
}

try {
  for (const [name, what] of [
    ['get', 'read a task'],
    ['send', 'send, not streamed'],
    ['stream', 'send through a fleet, 20 chunks'],
  ]) {
    const [ours, theirs, supplied] = medians('perCall', [`${name} a2ax`, `${name} sdk`, `${name} a2ax fetch`]);
    const beside = (micros) => `${micros.toFixed(0)} µs, ratio ${(micros / theirs).toFixed(2)}`;
    console.log(`${what}: the SDK ${theirs.toFixed(0)} µs; a2ax ${beside(ours)}; with a fetch ${beside(supplied)}`);
  }
  const counts = ['1000', '10000', '100000'];
  const costs = medians('perChunk', counts).map((micros, index) => `${micros.toFixed(1)} µs of ${counts[index]}`);
  console.log(`one chunk: ${costs.join(', ')}`);
  const megabytes = run('memory').map((bytes) => (bytes / 1e6).toFixed(1));
  console.log(`MB after each wave of ${TASKS} watched tasks: ${megabytes.join(' ')}`);
} finally {
  agent.stdin.end();
}
