import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client, generateSkillModule, read } from '@a2ax/client';
import { executors, MockAgent } from '@a2ax/client/testing';
import { gate, operations, rig } from './support.js';

async function clientOf(t, mock, options = {}) {
  const client = await Client.create({ ...mock.agent, ...options });
  t.after(() => client.close());
  return client;
}

test('a watch gives every event, and what they add up to', async (t) => {
  const client = await clientOf(t, await MockAgent.create({ executor: executors.stream(['a', 'b'], 1) }));
  const watch = await client.watch('go');
  const kinds = [];
  for await (const event of watch) kinds.push(...Object.keys(event));
  assert.deepEqual(kinds, ['task', 'statusUpdate', 'artifactUpdate', 'artifactUpdate', 'statusUpdate']);
  assert.equal(watch.outcome().reading.answer, 'ab');
});

test('leaving a watch aborts its request', async (t) => {
  const mock = await MockAgent.create({ executor: executors.stream(['a'], 3_600_000) });
  t.after(() => mock.close());
  const aborted = gate();
  const fetch = (url, init) => {
    init.signal.onabort = aborted.open;
    return mock.fetch(url, init);
  };
  const watch = await (await clientOf(t, mock, { fetch })).watch('go');
  for await (const event of watch) if (event.statusUpdate) break;
  await aborted.opened;
  assert.equal(watch.outcome().task.status.state, 'TASK_STATE_WORKING');
});

test('another client decides a question that was saved, and only that one', async (t) => {
  const mock = await MockAgent.create({ executor: (run) => run.ask(`after ${run.text}`) });
  const { task, reading } = await (await clientOf(t, mock)).send('one');
  const question = JSON.parse(JSON.stringify(reading.question));
  const other = await clientOf(t, mock);
  const decide = () => other.resolve(task.id, { action: 'answer', message: 'two' }, { question });
  const next = await other.send((await decide()).message);
  assert.deepEqual([next.task.id, next.reading.question.question], [task.id, 'after two']);
  await assert.rejects(decide(), { code: 'not-open' });
});

test('the plain calls work, and a refusal has its reason', async (t) => {
  const client = await clientOf(t, await MockAgent.create({ executor: executors.ask() }));
  const { id } = (await client.start('go')).task;
  await client.createPushConfig(id, { id: 'hook', url: 'https://app.test/push' });
  assert.equal((await client.getPushConfig(id, 'hook')).url, 'https://app.test/push');
  await client.deletePushConfig(id, 'hook');
  assert.deepEqual((await client.listPushConfigs(id)).configs, []);
  assert.equal((await client.listTasks()).tasks[0].id, id);
  assert.equal((await client.cancelTask(id)).status.state, 'TASK_STATE_CANCELED');
  await assert.rejects(client.getTask('none'), { name: 'CallError', reason: 'TASK_NOT_FOUND', rpcCode: -32001 });
});

test('a task of 0.3 is read, with its file', async () => {
  const parts = [
    { kind: 'text', text: 'here' },
    { kind: 'file', file: { bytes: 'AAE=', name: 'a.bin' } },
  ];
  const task = { kind: 'task', id: 't', status: { state: 'completed' }, artifacts: [{ artifactId: 'a', parts }] };
  const { answer, files } = await read(task);
  assert.deepEqual([answer, files], ['here', [{ raw: 'AAE=', filename: 'a.bin' }]]);
});

test('a token function is asked for each request, and its token goes to no other host', async (t) => {
  const mock = await MockAgent.create();
  let tokens = 0;
  const token = async () => `token-${++tokens}`;
  await (await clientOf(t, mock, { token })).send('x');
  assert.equal(mock.calls[0].headers.authorization, 'Bearer token-2');

  const hosts = [];
  const redirects = async (url, init) => {
    hosts.push(new URL(url).host);
    return init.method === 'POST' ? Response.redirect('https://other.test/', 307) : mock.fetch(url, init);
  };
  await assert.rejects((await clientOf(t, mock, { token, fetch: redirects })).send('x'), { code: 'other-host' });
  assert.deepEqual(hosts, ['mock.test', 'mock.test']);
});

for (const [form, token] of Object.entries({ text: 'the-secret', function: async () => 'the-secret' })) {
  test(`a token that is given as a ${form} is taken out of an agent's refusal`, async (t) => {
    const mock = await MockAgent.create();
    const quotes = async (url, init) =>
      init.method === 'POST'
        ? new Response(`bad ${init.headers.authorization}`, { status: 401 })
        : mock.fetch(url, init);
    const client = await clientOf(t, mock, { token, fetch: quotes });
    await assert.rejects(client.send('x'), { status: 401, message: /bad Bearer \[redacted\]/ });
  });
}

test('a token function that fails says so, and nothing is sent', async (t) => {
  const mock = await MockAgent.create();
  const token = () => Promise.reject(new Error('signed out'));
  const client = await clientOf(t, mock, { token, retry: { retries: 0 } });
  await assert.rejects(client.send('x'), { code: 'token', mayHaveRun: false, message: /function failed: signed out/ });
  assert.deepEqual(mock.calls, []);
});

/** Makes the process look like a page until `t` ends. */
function becomePage(t) {
  Object.assign(globalThis, { isSecureContext: true, location: new URL('https://app.test/') });
  t.after(() => {
    delete globalThis.isSecureContext;
    delete globalThis.location;
  });
}

test('in a page too, a send is repeated if its fetch says that it did not leave', async (t) => {
  becomePage(t);
  const mock = await MockAgent.create({ faults: { failFirst: 1 } });
  const client = await clientOf(t, mock, { retry: { firstDelayMs: 1 } });
  assert.equal((await client.send('x')).task.status.state, 'TASK_STATE_COMPLETED');
  assert.equal(mock.calls.length, 2);
});

test("a page's probe for CORS has neither the message nor the token", async (t) => {
  becomePage(t);
  const mock = await MockAgent.create();
  const fetch = t.mock.fn(async (url, init) => {
    if (init.body) throw new TypeError('Failed to fetch');
    return init.method === 'GET' ? mock.fetch(url, init) : new Response(null, { status: 400 });
  });
  const client = await clientOf(t, mock, { token: 'the-secret', fetch });
  await assert.rejects(client.send('x'), { name: 'CallError', mayHaveRun: true });
  const [, send, probe, ...others] = fetch.mock.calls.map((call) => call.arguments[1]);
  assert.deepEqual(Object.keys(probe.headers), Object.keys(send.headers));
  assert.deepEqual([probe.body, probe.headers.authorization, others], [undefined, 'probe', []]);
});

test('an OAuth2 token is fetched once, through the same fetch', async (t) => {
  const mock = await MockAgent.create();
  const issue = t.mock.fn(() => Response.json({ access_token: 'issued', token_type: 'bearer', expires_in: 600 }));
  const fetch = async (url, init) => (url === 'https://login.test/token' ? issue() : mock.fetch(url, init));
  const oauth2 = { clientId: 'app', clientSecret: 'secret', tokenUrl: 'https://login.test/token' };
  const client = await clientOf(t, mock, { fetch, oauth2 });
  await client.send('one');
  await client.send('two');
  assert.deepEqual([issue.mock.callCount(), mock.calls[1].headers.authorization], [1, 'Bearer issued']);
});

test('a reply past the limit, and one that never comes, are errors', async (t) => {
  const mock = await MockAgent.create();
  await assert.rejects((await clientOf(t, mock, { maxOutputBytes: 100 })).send('x'.repeat(200)), { code: 'too-large' });
  const silent = await clientOf(t, mock, { fetch: () => new Promise(() => {}), timeoutMs: 5 });
  await assert.rejects(silent.card(), { code: 'timed-out' });
});

test('interceptors nest in order, outside retries, and can change a call', async (t) => {
  const seen = [];
  const logs = (name) => async (call, next) => {
    seen.push(`${name} ${call.operation}`);
    return next({ ...call, headers: { ...call.headers, [`x-${name}`]: 'yes' } });
  };
  const shouts = (call, next) => {
    call.params.message.parts[0].text = 'LOUD';
    return next(call);
  };
  const faults = { failFirst: 1 };
  const { fleet, mock } = await rig(
    t,
    { faults },
    { interceptors: [logs('outer')] },
    { interceptors: [logs('inner'), shouts] },
  );
  assert.equal(await (await fleet.send('a', 'quiet')).answer(), 'echo: LOUD');
  assert.deepEqual(seen, ['outer SendStreamingMessage', 'inner SendStreamingMessage']);
  assert.deepEqual([mock.calls[1].headers['x-outer'], mock.calls[1].headers['x-inner']], ['yes', 'yes']);
});

test('an interceptor can refuse or answer, and an error passes through it whole', async (t) => {
  const mock = await MockAgent.create();
  const interceptor = (call, next) => {
    if (call.operation === 'CancelTask') throw new Error('read only');
    return call.params.id === 'cached' ? { id: 'cached', status: { state: 'TASK_STATE_COMPLETED' } } : next(call);
  };
  const client = await clientOf(t, mock, { interceptors: [interceptor] });
  await assert.rejects(client.cancelTask('t'), /an interceptor refused the call: read only/);
  assert.equal((await client.getTask('cached')).id, 'cached');
  await assert.rejects(client.getTask('none'), { reason: 'TASK_NOT_FOUND' });
  assert.deepEqual(operations(mock), ['GetTask']);
});

test('an interceptor that only looks leaves large numbers as they are', async (t) => {
  const mock = await MockAgent.create();
  let body;
  const fetch = (url, init) => {
    body = new TextDecoder().decode(init.body);
    return mock.fetch(url, init);
  };
  const client = await clientOf(t, mock, { fetch, interceptors: [(call, next) => next(call)] });
  await client.send({ json: '{"id":12345678901234567890}' });
  assert.match(body, /12345678901234567890/);
});

test('a push wakes a fleet that would not poll for an hour', async (t) => {
  const { open, opened } = gate();
  const executor = async (run) => {
    run.working();
    await opened;
    run.complete('pushed');
  };
  const rarely = { streaming: false, minPollMs: 3_600_000 };
  const { fleet } = await rig(t, { executor, onPush: (request) => webhook(request) }, rarely);
  const webhook = fleet.webhook('a', { token: 'the-token' });
  const handle = await fleet.send('a', 'go', { push: webhook.config('https://app.test/push') });
  open();
  assert.equal(await handle.answer(), 'pushed');
});

test('a webhook refuses what it should, and believes no body', async (t) => {
  const { fleet } = await rig(t, { executor: executors.ask() });
  assert.throws(() => fleet.webhook('a', {}), /needs a token/);
  const webhook = fleet.webhook('a', { token: 'right', maxBodyBytes: 200 });
  const handle = await fleet.send('a', 'go');
  await handle.settled();
  const status = async (token, body, method = 'POST') =>
    (await webhook(new Request('https://app.test/', { method, body, headers: { authorization: `Bearer ${token}` } })))
      .status;
  const forged = JSON.stringify({ task: { id: handle.taskId, status: { state: 'TASK_STATE_COMPLETED' } } });
  assert.equal(await status('right', undefined, 'GET'), 405);
  assert.equal(await status('wrong', forged), 401);
  assert.equal(await status('right', 'nonsense'), 400);
  assert.equal(await status('right', forged.padEnd(201)), 413);
  assert.equal(await status('right', '{"message":{"parts":[]}}'), 202);
  assert.equal(await status('right', forged), 200);
  await handle.refresh();
  assert.equal(handle.state, 'TASK_STATE_INPUT_REQUIRED');
});

test("a card's skills become functions", async () => {
  const card = { name: 'Travel', skills: [{ id: 'book-flight', name: 'Book', description: '', tags: [] }] };
  assert.match(await generateSkillModule(card, { hooks: true }), /function sendBookFlight[^]*function useBookFlight/);
  await assert.rejects(generateSkillModule({ name: 'Idle', skills: [] }), /lists no skills/);
});
