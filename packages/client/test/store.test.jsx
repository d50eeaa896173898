import assert from 'node:assert/strict';
import { test } from 'node:test';
import cases from '../../../crates/hub/src/app/patch_cases.json';
import { answerOf, sendSkill } from '../src/index.js';
import { applyPatch } from '../src/patch.js';
import { append, settle, standIn, task } from './stand-in.js';

const TASK = { kind: 'task', agent: 'a', taskId: 't' };

test("the hub's patches lead to its new value, and leave the old one alone", () => {
  for (const { name, old, patches, new: expected } of cases) {
    const copy = structuredClone(old);
    assert.deepEqual(
      patches.reduce((value, patch) => applyPatch(value, patch), old),
      expected,
      name,
    );
    assert.deepEqual(old, copy, name);
  }
});

test('topics share one feed, which closes with its last watcher', async () => {
  const { hub, next, arrived } = standIn();
  const stops = [TASK, { kind: 'agents' }, { taskId: 't', agent: 'a', kind: 'task' }].map((topic) =>
    hub.watch(topic, () => {}),
  );
  const feed = await next();
  assert.deepEqual([feed.url, feed.topics], ['https://hub.example/base/api/feed', [TASK, { kind: 'agents' }]]);
  assert.equal(feed.headers.get('authorization'), 'Bearer secret');
  stops.forEach((stop) => stop());
  await settle();
  assert.deepEqual([feed.signal.aborted, arrived.length, hub.connection.state], [true, 0, 'idle']);
});

test('a broken feed keeps its data, and the next snapshot repeats no text', async (t) => {
  const { hub, next } = standIn();
  const seen = [];
  t.after(hub.task(TASK).subscribe((now) => seen.push(answerOf(now))));
  const first = await next();
  first.snapshot(task('WORKING', 'one'));
  first.patch(append(0, ' two'));
  first.end();
  (await next()).fail(new TypeError('refused'));
  (await next()).reply('no backend', 404);
  const third = await next();
  assert.deepEqual([hub.connection.state, hub.read(TASK).stale], ['reconnecting', true]);
  third.snapshot(task('WORKING', 'one two'));
  third.patch(append(0, ' three'));
  await settle();
  assert.deepEqual(seen, ['one', 'one two', 'one two three']);
  assert.deepEqual([hub.connection.state, hub.read(TASK).stale], ['live', false]);
});

test('an event may arrive a byte at a time', async (t) => {
  const { hub, next } = standIn();
  t.after(hub.watch({ kind: 'session' }, () => {}));
  const feed = await next();
  feed.open();
  const text = ': alive\r\n\r\nevent: snapshot\r\ndata: [{"data":{"caller":"zoë 🙂"},"error":null}]\r\n\r\n';
  for (const byte of new TextEncoder().encode(text)) feed.bytes(Uint8Array.of(byte));
  await settle();
  assert.equal(hub.read({ kind: 'session' }).data.caller, 'zoë 🙂');
});

test('a feed that falls silent is opened again', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const { hub, next, arrived } = standIn();
  t.after(hub.watch(TASK, () => {}));
  (await next()).snapshot(task('WORKING'));
  for (const wait of [0, 40_000, 250]) {
    assert.equal(arrived.length, 0);
    t.mock.timers.tick(wait);
    await settle();
  }
  assert.equal(arrived.length, 1);
});

test('a refused credential ends the wait for a task', async () => {
  const { hub, next } = standIn();
  const result = hub.task(TASK).result();
  (await next()).reply({ error: { message: 'unknown token' } }, 401);
  await assert.rejects(result, { status: 401, message: 'unknown token' });
});

test('a credential that the hub no longer takes clears all that it showed', async (t) => {
  const { hub, next } = standIn();
  let shown;
  t.after(hub.watch(TASK, ({ data }) => (shown = data)));
  const feed = await next();
  feed.snapshot(task('WORKING', 'private'));
  feed.end();
  const again = await next();
  assert.equal(answerOf(shown), 'private');
  again.reply({ error: { message: 'unknown token' } }, 401);
  await new Promise((changed) => t.after(hub.onConnection(changed)));
  assert.deepEqual([shown, hub.topics(), hub.connection.state], [undefined, [], 'refused']);
});

test('a task that fails rejects with its reason', async () => {
  const { hub, next } = standIn();
  const result = hub.task(TASK).result();
  const messages = [{ state: 'TASK_STATE_FAILED', parts: [{ kind: 'text', text: 'no disk' }] }];
  (await next()).snapshot(task('FAILED', '', { messages }));
  await assert.rejects(result, { name: 'TaskFailed', message: 'task t ended as TASK_STATE_FAILED: no disk' });
});

test('an answered question does not settle a task again', async (t) => {
  const { hub, next } = standIn();
  const handle = hub.task(TASK);
  t.after(handle.subscribe(() => {}));
  const feed = await next();
  feed.snapshot(task('INPUT_REQUIRED', '', { prompt: { id: 't.1' } }));
  const answered = handle.respond('yes');
  const answer = await next();
  assert.deepEqual(
    [answer.url.split('/api/')[1], answer.body],
    ['approvals/t.1/approve', '{"parts":[{"text":"yes"}]}'],
  );
  answer.reply({});
  await answered;
  const settled = handle.settled();
  feed.patch({ path: [0, 'data', 'prompt', 'id'], set: 't.2' });
  assert.equal((await settled).prompt.id, 't.2');
});

test('a decision is for the question that settled gave, whatever the task asks by then', async (t) => {
  const { hub, next } = standIn();
  const handle = hub.task(TASK);
  t.after(handle.subscribe(() => {}));
  const feed = await next();
  feed.snapshot(task('INPUT_REQUIRED', '', { prompt: { id: 't.1' } }));
  await handle.settled();
  feed.patch({ path: [0, 'data', 'prompt', 'id'], set: 't.2' });
  await settle();
  const late = handle.decide({ action: 'approve' });
  const request = await next();
  assert.match(request.url, /approvals\/t\.1\/approve$/);
  request.reply({ error: { message: 'no such approval is waiting' } }, 404);
  await assert.rejects(late, { status: 404 });
});

test('a repeated decision does not land on the next question', async (t) => {
  const { hub, next } = standIn();
  const handle = hub.task(TASK);
  t.after(handle.subscribe(() => {}));
  const feed = await next();
  feed.snapshot(task('INPUT_REQUIRED', '', { prompt: { id: 't.1' } }));
  await handle.settled();
  const first = handle.decide({ action: 'approve' });
  (await next()).reply({ state: 'TASK_STATE_WORKING' });
  await first;
  feed.patch({ path: [0, 'data', 'prompt', 'id'], set: 't.2' });
  await settle();
  const second = handle.decide({ action: 'approve' });
  const request = await next();
  assert.match(request.url, /approvals\/t\.1\/approve$/);
  request.reply({ error: { message: 'no such approval is waiting' } }, 404);
  await assert.rejects(second, { status: 404 });
});

test('each decision is sent in its own shape, and an empty answer is no approval', async () => {
  const { hub, next, arrived } = standIn();
  const edits = { a: { json: '{"n":9007199254740993}' }, b: { data: { n: 1 } } };
  for (const [decision, verb, body] of [
    [{ action: 'approve' }, 'approve', '{}'],
    [{ action: 'approve', arguments: edits }, 'approve', '{"arguments":{"a":{"n":9007199254740993},"b":{"n":1}}}'],
    [{ action: 'approve', message: 'go' }, 'approve', '{"parts":[{"text":"go"}]}'],
    [{ action: 'answer', message: ['no', { data: 1 }] }, 'approve', '{"parts":[{"text":"no"},{"data":1}]}'],
    [{ action: 'deny', reason: 'fraud' }, 'deny', '{"reason":"fraud"}'],
  ]) {
    const decided = hub.decide('p', decision);
    const request = await next();
    assert.deepEqual([request.url.split('/api/')[1], request.body], [`approvals/p/${verb}`, body]);
    request.reply({});
    await decided;
  }
  await assert.rejects(hub.decide('p', { action: 'answer', message: [] }), /the answer is empty/);
  await assert.rejects(hub.decide('p', { action: 'approve', message: 'go', arguments: edits }), /leave one out/);
  await assert.rejects(hub.decide('p', { action: 'approve', arguments: { a: { json: '1,"b":2' } } }), SyntaxError);
  assert.equal(arrived.length, 0);
});

test('a message carries its skill, files and exact numbers', async () => {
  const { hub, next } = standIn();
  const parts = ['hi', new File([Uint8Array.of(0, 255)], 'a.bin'), { json: '{"n":9007199254740993}' }];
  const sent = sendSkill(hub, 'a/b', 'book', parts, { metadata: { 'a2aq/skillId': 'other', k: 1 } });
  const request = await next();
  request.reply({ kind: 'task', agent: 'a/b', taskId: 't' });
  const message = JSON.parse(request.body);
  assert.match(request.url, /\/agents\/a%2Fb\/messages$/);
  assert.match(request.body, /\{"data":\{"n":9007199254740993\}\}/);
  assert.deepEqual(message.parts[1], { raw: 'AP8=', filename: 'a.bin', mediaType: 'application/octet-stream' });
  assert.deepEqual(message.metadata, { 'a2aq/skillId': 'book', k: 1 });
  assert.equal((await sent).taskId, 't');
  await assert.rejects(hub.send('a', { json: '1},{"text":"smuggled"' }), SyntaxError);
});
