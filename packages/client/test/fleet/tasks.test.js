import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { CallError, Fleet, partsText, TaskEndedError } from '@a2ax/client';
import { executors } from '@a2ax/client/testing';
import { gate, operations, rig, topic, until } from './support.js';

for (const version of ['1.0', '0.3']) {
  for (const streaming of [true, false]) {
    test(`an agent of ${version} answers, ${streaming ? 'streamed' : 'polled'}`, async (t) => {
      const { fleet, mock } = await rig(t, { version, executor: executors.stream(['a', 'b'], 1) }, { streaming });
      const handle = await fleet.send('a', 'go');
      assert.equal(await handle.answer(), 'ab');
      assert.equal(handle.state, 'TASK_STATE_COMPLETED');
      assert.equal(operations(mock).includes('SendStreamingMessage'), streaming);
    });
  }
}

test('a direct reply has an answer too', async (t) => {
  const { fleet } = await rig(t, { executor: (run) => run.reply('hello') });
  const sent = await fleet.send('a', 'hi');
  assert.deepEqual([sent.kind, await sent.answer(), sent.message.parts], ['reply', 'hello', [{ text: 'hello' }]]);
});

test('a task that fails rejects with the task, and can be sent again', async (t) => {
  let runs = 0;
  const { fleet } = await rig(t, { executor: (run) => (runs++ ? run.complete(run.text) : run.fail('no seats')) });
  const handle = await fleet.send('a', 'book');
  const error = await handle.result().catch((error) => error);
  assert.ok(error instanceof TaskEndedError);
  assert.match(error.message, /failed: no seats/);
  assert.equal(error.task.status.state, 'TASK_STATE_FAILED');
  assert.equal(await (await fleet.retry(handle)).answer(), 'book');
});

for (const thenFailStreams of [false, true]) {
  test(`a cut stream loses and repeats nothing, ${thenFailStreams ? 'polling' : 'resubscribing'}`, async (t) => {
    const chunks = Array.from({ length: 12 }, (_, index) => `${index} `);
    const faults = { dropAfterEvents: 4, thenFailStreams };
    const { fleet } = await rig(t, { executor: executors.stream(chunks, 3), faults });
    let text = '';
    for await (const chunk of (await fleet.send('a', 'go')).readArtifact('out')) {
      text = (chunk.append ? text : '') + partsText(chunk.artifact);
    }
    assert.equal(text, chunks.join(''));
    assert.ok(fleet.timeline().some(({ change }) => change === 'drop'));
  });
}

test('a send that did not arrive is repeated with its message id, and the status shows it', async (t) => {
  const { fleet, mock } = await rig(t, { faults: { failFirst: 2 } });
  assert.equal(fleet.status('a').state, 'idle');
  assert.equal(await (await fleet.send('a', 'x')).answer(), 'echo: x');
  assert.equal(mock.calls.length, 3);
  assert.equal(new Set(mock.calls.map(({ params }) => params.message.messageId)).size, 1);
  const states = fleet.timeline().flatMap((event) => (event.type === 'status' ? [event.state] : []));
  assert.deepEqual(states, ['connecting', 'degraded', 'ready']);
});

test('a send that may have arrived is not repeated, and says so', async (t) => {
  const { mock, fleet } = await rig(t);
  const losesReplies = async (url, init) => {
    const response = await mock.fetch(url, init);
    if (init.method === 'POST') throw new TypeError('fetch failed', { cause: new Error('socket hang up') });
    return response;
  };
  fleet.add('a', { url: mock.url, fetch: losesReplies });
  const error = await fleet.send('a', 'x').catch((error) => error);
  assert.ok(error instanceof CallError);
  assert.deepEqual([error.code, error.mayHaveRun, mock.calls.length], ['outcome-unknown', true, 1]);
  assert.match(error.message, /socket hang up/);
});

test('an abort ends the wait with its reason, and the task goes on', async (t) => {
  const { open, opened } = gate();
  const executor = async (run) => {
    run.working();
    await opened;
    run.complete('done');
  };
  const { fleet } = await rig(t, { executor });
  const handle = await fleet.send('a', 'go');
  const impatient = new AbortController();
  const waiting = handle.answer({ signal: impatient.signal });
  impatient.abort(new Error('enough'));
  await assert.rejects(waiting, /enough/);
  open();
  assert.equal(await handle.answer(), 'done');
});

test('a cancel reaches the agent, and closing ends every wait', async (t) => {
  const executor = (run) => {
    run.working();
    return run.sleep(3_600_000);
  };
  const { fleet, mock } = await rig(t, { executor });
  assert.equal(await fleet.cancel(await fleet.send('a', 'one')), 'TASK_STATE_CANCELED');
  const handle = await fleet.send('a', 'two');
  const waiting = handle.result();
  fleet.close();
  await assert.rejects(waiting, { code: 'closed' });
  await assert.rejects(fleet.send('a', 'three'), { code: 'closed' });
  assert.throws(() => handle.state, { code: 'closed' });
  const states = mock.tasks().map(({ status }) => status.state);
  assert.deepEqual(states, ['TASK_STATE_CANCELED', 'TASK_STATE_WORKING']);
});

test('a program exits by itself once its task has ended, or its fleet is closed', async () => {
  const program = `
    import { Fleet } from '@a2ax/client';
    import { executors, MockAgent } from '@a2ax/client/testing';
    const [streams, asks] = await Promise.all([executors.stream(), executors.ask()].map((executor) => MockAgent.create({ executor })));
    const open = await Fleet.create({ agents: { streams: streams.agent } });
    console.log(await (await open.send('streams', 'go')).answer());
    const closed = await Fleet.create({ agents: { asks: asks.agent }, revalidateEveryMs: 1000 });
    closed.watch({ kind: 'board' }, () => {});
    closed.approvals.subscribe(() => {});
    globalThis.kept = [open, await closed.send('asks', 'go'), closed.client('asks')];
    await globalThis.kept[1].settled();
    closed.close();
  `;
  const options = { cwd: new URL('.', import.meta.url), timeout: 30_000 };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], options);
  assert.equal(stdout, 'one two three\n');
});

test('an evicted artifact is named, and fetched again when it is needed', async (t) => {
  const { fleet, mock } = await rig(t);
  const handle = await fleet.send('a', 'x');
  await handle.result();
  assert.equal(partsText(handle.detachArtifact('out')), 'echo: x');
  assert.deepEqual(handle.snapshot().missing, ['out']);
  assert.equal(partsText(await handle.artifact('out')), 'echo: x');
  assert.equal(operations(mock).at(-1), 'GetTask');
});

test('the cache tells of an invalidation, rolls a patch back, and travels as text', async (t) => {
  const { fleet } = await rig(t, { name: 'Echo', executor: executors.ask() });
  const key = { kind: 'card', agent: 'a' };
  await fleet.card('a');
  const stale = until(
    (listener) => fleet.cache.subscribe(key, listener),
    (info) => info.stale,
  );
  fleet.cache.invalidate({ kind: 'agent', agent: 'a' });
  await stale;

  const handle = await fleet.send('a', 'x');
  await handle.settled();
  const rollBack = fleet.cache.patch(handle, { state: 'TASK_STATE_CANCELED' });
  assert.equal(handle.snapshot().task.status.state, 'TASK_STATE_CANCELED');
  rollBack();
  assert.equal(handle.snapshot().task.status.state, 'TASK_STATE_INPUT_REQUIRED');

  const other = await Fleet.create();
  other.cache.hydrate(await until((save) => fleet.cache.persist(save), Boolean));
  assert.equal(other.cache.get(key).name, 'Echo');
  other.cache.clear((info) => info.key.kind === 'card');
  const kinds = other.cache.entries().map((info) => info.key.kind);
  assert.deepEqual(kinds, ['task']);
});

test('the wire log has each request, and no content or credential', async (t) => {
  const { fleet } = await rig(t, {}, { wireLog: true }, { token: 'the-secret' });
  await (await fleet.send('a', 'private words')).result();
  const wire = fleet.timeline().flatMap((event) => (event.type === 'wire' ? [`${event.dir} ${event.method}`] : []));
  assert.deepEqual(wire, [
    'out GetAgentCard',
    'in GetAgentCard',
    'out SendStreamingMessage',
    'in SendStreamingMessage',
  ]);
  assert.doesNotMatch(JSON.stringify(fleet.timeline()), /private|secret/);
});

test("a task's topic needs no agent, and a hub's own topic is an error", async (t) => {
  const { fleet } = await rig(t);
  const { taskId } = await fleet.send('a', 'go');
  assert.equal((await topic(fleet, { kind: 'task', taskId }, Boolean)).agent, 'a');
  const hasError = ({ error }) => error;
  const { error } = await until((listener) => fleet.watch({ kind: 'search', text: 'go' }, listener), hasError);
  assert.match(error.message, /watch it on a hub/);
});

test("a task's topic recovers once its agent has been added", async (t) => {
  const { mock, fleet } = await rig(t);
  const task = { kind: 'task', agent: 'b', taskId: (await fleet.send('a', 'go')).taskId };
  t.after(fleet.watch(task, () => {}));
  const hasError = ({ error }) => error;
  await until((listener) => fleet.watch(task, listener), hasError);
  fleet.add('b', mock.agent);
  assert.equal((await topic(fleet, task, Boolean)).id, task.taskId);
});

test('wrong settings are refused by name', async () => {
  const url = 'https://a.test';
  for (const [options, message] of [
    [{ agent: {} }, /unknown field `agent`/],
    [{ agents: { a: { url, bearer: 'x' } } }, /unknown field `bearer`/],
    [{ agents: { a: { url, timeoutMs: -1 } } }, /negative/],
    [{ agents: { a: { url, binding: 'soap' } } }, /jsonrpc, rest/],
    [{ agents: { a: { url: undefined } } }, /address|url/],
    [{ agents: { a: { url, headers: { 'x-key': 'a\nb' } } } }, /x-key/],
  ]) {
    await assert.rejects(Fleet.create(options), { name: 'A2AError', code: 'setting', message });
  }
  const fleet = await Fleet.create({ timeoutMs: Infinity, agents: { a: url } });
  await assert.rejects(fleet.send('b', 'x'), { code: 'unknown-agent' });
  await assert.rejects(fleet.send(5, 'x'), /expected a string/);
  await assert.rejects(fleet.send('a', '🫐'.slice(0, 1)), /toWellFormed/);
});
