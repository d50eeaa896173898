import assert from 'node:assert/strict';
import { test } from 'node:test';
import { settle, standIn, task } from './stand-in.js';

const refs = (count) => Array.from({ length: count }, (_, index) => ({ agent: 'a', taskId: `t${index}` }));

/** Answers each feed as `entryOf` says, within the hub's limits, for as many seconds of mocked time as `work` takes. */
async function serve(t, entryOf, work) {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const { hub, arrived } = standIn();
  const feeds = [];
  let outcome;
  void work(hub).then((value) => (outcome = value));
  for (let step = 0; !outcome; step++) {
    assert.ok(step < 200, 'the work makes no progress');
    await settle();
    for (const feed of arrived.splice(0)) {
      feeds.push(feed);
      assert.ok(feed.topics.length <= 100);
      if (feed.topics.some(({ taskId }) => !taskId)) feed.reply({ error: { message: 'missing field taskId' } }, 400);
      else if (!feed.signal.aborted) feed.entries(feed.topics.map(entryOf));
    }
    await settle();
    assert.ok(feeds.filter((feed) => feed.isOpen()).length <= 4);
    t.mock.timers.tick(250);
  }
  return { hub, feeds, outcome };
}

const completed = ({ taskId }) => ({ data: task('COMPLETED', '', { id: taskId }), error: null });
const results = (hub, tasks) => Promise.all(tasks.map(async (ref) => (await hub.task(ref).result()).id));

for (const count of [101, 1000]) {
  test(`${count} awaited tasks all resolve, and then nothing is open`, async (t) => {
    const { hub, feeds, outcome } = await serve(t, completed, (hub) => results(hub, refs(count)));
    assert.deepEqual(
      outcome,
      refs(count).map(({ taskId }) => taskId),
    );
    assert.deepEqual([hub.connection.state, feeds.filter((feed) => feed.isOpen())], ['idle', []]);
  });
}

test('a task is not kept waiting by 600 that never end', async (t) => {
  const entryOf = (topic) => (topic.taskId === 'last' ? completed(topic) : { data: task('WORKING'), error: null });
  const { outcome } = await serve(t, entryOf, (hub) => {
    for (const ref of refs(600)) t.after(hub.task(ref).subscribe(() => {}));
    return results(hub, [{ agent: 'a', taskId: 'last' }]);
  });
  assert.deepEqual(outcome, ['last']);
});

test('tasks that are too large to share a feed all arrive, and one that is too large alone fails', async (t) => {
  const tooLarge = { data: null, error: { reason: 'TOO_LARGE', message: 'too large' } };
  const entryOf = (topic, index) => (index > 1 || topic.taskId === 'huge' ? tooLarge : completed(topic));
  const { outcome } = await serve(t, entryOf, (hub) => {
    for (const ref of refs(12)) t.after(hub.task(ref).subscribe(() => {}));
    const huge = hub.task({ agent: 'a', taskId: 'huge' }).result();
    return Promise.all([results(hub, refs(12)), huge.catch(({ status }) => status)]);
  });
  assert.deepEqual([outcome[0].length, outcome[1]], [12, 413]);
});

test('a topic that the hub refuses fails alone', async (t) => {
  const tasks = refs(40).with(17, { agent: 'a', taskId: undefined });
  const { outcome } = await serve(t, completed, (hub) =>
    Promise.allSettled(tasks.map((ref) => hub.task(ref).result())),
  );
  const failures = outcome.flatMap(({ reason }, index) => (reason ? [[index, reason.status, reason.message]] : []));
  assert.deepEqual(failures, [[17, 400, 'missing field taskId']]);
});

test('topics that come while a feed is opening share the next request', async (t) => {
  const { hub, next, arrived } = standIn();
  for (const ref of refs(50)) {
    t.after(hub.task(ref).subscribe(() => {}));
    await settle();
  }
  assert.equal(arrived.length, 1);
  (await next()).snapshot(task('WORKING'));
  assert.equal((await next()).topics.length, 50);
});

test('a credential that one feed loses ends the others too', async (t) => {
  const { hub, next } = standIn();
  for (const ref of refs(101)) t.after(hub.task(ref).subscribe(() => {}));
  const [first, second] = [await next(), await next()];
  first.entries(first.topics.map(completed));
  await settle();
  second.reply({ error: { message: 'unknown token' } }, 401);
  await settle();
  assert.deepEqual([hub.connection.state, hub.topics(), first.isOpen()], ['refused', [], false]);
});
