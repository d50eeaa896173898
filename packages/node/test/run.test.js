// What an agent reads and writes, through a real server.

import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import { serving } from 'a2ax/testing';
import { captureLog, INTERNAL, served } from './support.js';

const BYTES = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

test('a run has the message and its caller', async (t) => {
  let run;
  const client = await served(t, (given) => void (run = given));
  const task = await client.send('héllo\u2028😀\nthere', { data: [{ n: 1 }, [2]], files: { 'a.png': BYTES } });
  assert.equal(run.text, 'héllo\u2028😀\nthere');
  assert.deepEqual(run.data, [{ n: 1 }, [2]]);
  assert.deepEqual(run.files, [{ name: 'a.png', mediaType: 'image/png', content: BYTES, url: undefined }]);
  assert.deepEqual([run.taskId, run.contextId, run.caller, run.attempt], [task.id, task.contextId, 'owner', 1]);
  assert.ok(run.contextKey);
  assert.deepEqual([run.conversation, run.followUp, run.state, run.decision], [[], false, undefined, undefined]);
  assert.throws(() => run.write('late'), /this run has ended/);
});

test('it writes text, data and files', async (t) => {
  const client = await served(t, async (run) => {
    await run.progress('starting');
    await run.write('a "quoted"\n');
    await run.writeData({ total: 3 }, 'sum');
    await run.writeFile('some.bin', BYTES.subarray(1));
    await run.write('line');
  });
  const { state, answer, data, files } = await client.send('go');
  assert.deepEqual([state, answer, data], ['completed', 'a "quoted"\nline', [{ total: 3 }]]);
  assert.deepEqual(files, { 'some.bin': BYTES.subarray(1) });
});

test('each kind of function answers', async (t) => {
  const agents = {
    plain: () => 'ab',
    async: async (run) => (await run.write('a'), 'b'),
    *generator() {
      yield* ['a', null, '', undefined, 'b'];
    },
    async *asyncGenerator() {
      yield* ['a', 'b'];
    },
    nodeStream: async () => Readable.from(['a', 'b']),
    webStream: () => new Response('ab').body.pipeThrough(new TextDecoderStream()),
  };
  const client = await served(t, (run) => (run.text === 'data' ? { n: 1 } : agents[run.text](run)));
  for (const kind of Object.keys(agents)) assert.equal((await client.send(kind)).answer, 'ab', kind);
  assert.equal((await client.send('data')).answer, '{"n":1}');
});

test('a long message and a long answer arrive whole', async (t) => {
  const text = 'é😀'.repeat(800_000);
  const client = await served(t, (run) => run.text);
  assert.ok((await client.send(text)).answer === text);
});

test('a character may be split between chunks, and half of one does not break the channel', async (t) => {
  const client = await served(t, function* () {
    yield* 'a😀'.split('');
    yield '\udc00 \\ud800';
    yield { half: '\ud800' };
  });
  const { answer, data } = await client.send('go');
  assert.deepEqual([answer, data], ['a😀\ufffd \\ud800', [{ half: '\ufffd' }]]);
});

test('a conversation has its earlier turns and its state', async (t) => {
  const agent = async (run) => {
    await run.saveConversation((run.conversationState ?? 0) + 1);
    return `${run.conversationState} [${run.conversation.map(({ role, text }) => `${role}: ${text[0]}`)}]`;
  };
  const client = await served(t, agent, { turns: 1 });
  const after = await client.send('a');
  assert.equal((await client.send('b', { after })).answer, '2 [user: a,agent: 1]');
  assert.equal((await client.send('c', { after })).answer, '3 [user: b,agent: 2]');
  assert.equal((await client.send('elsewhere')).answer, '1 []');
});

test('a question pauses the task with its state', async (t) => {
  const client = await served(t, (run) => {
    if (!run.followUp) run.ask('Small or large?', { state: { pizza: run.text } });
    return `${run.text} ${run.state.pizza}`;
  });
  const task = await client.send('funghi');
  assert.deepEqual([task.state, task.question], ['input-required', 'Small or large?']);
  assert.equal((await client.reply(task, 'large')).answer, 'large funghi');
});

test('a tool call is approved, changed or denied', async (t) => {
  const call = { id: 'c1', name: 'deploy', arguments: { target: 'prod' } };
  const client = await served(t, (run) => {
    if (!run.decision) run.confirm([call], 'Ready.', { edits: true });
    if (!run.decision.approved) return `${run.decision.kind}: ${run.decision.reason}`;
    return (run.decision.arguments[call.id] ?? call.arguments).target;
  });
  const task = await client.send('ship');
  assert.deepEqual([task.state, task.question, task.calls], ['input-required', 'Ready.', [call]]);
  assert.equal((await client.approve(task)).answer, 'prod');
  assert.equal((await client.approve(await client.send('ship'), { target: 'staging' })).answer, 'staging');
  assert.equal((await client.deny(await client.send('ship'), '-1, not today')).answer, 'denied: -1, not today');
});

test('an ending stops the agent, and the first one counts when it is caught', async (t) => {
  const client = await served(t, (run) => {
    try {
      run[run.text]('because');
    } catch {
      run.fail('caught');
    }
    return 'went on';
  });
  const states = { fail: 'failed', retry: 'failed', reject: 'rejected', needAuth: 'auth-required' };
  for (const [method, state] of Object.entries(states)) {
    const task = await client.send(method);
    assert.deepEqual([task.state, task.answer, task.reason ?? task.question], [state, '', 'because']);
  }
});

test('another attempt goes on from the saved state', async (t) => {
  const agent = async (run) => {
    if (run.attempt === 1) {
      await run.write('one ');
      await Promise.all([run.save(1), run.save(2)]);
      await run.write('lost');
      run.retry('busy');
    }
    return `after ${run.state}`;
  };
  const client = await served(t, agent, { flags: ['--attempts', '2'] });
  assert.equal((await client.send('go')).answer, 'one after 2');
});

test('an exception fails its task and goes only to the log', async (t) => {
  const log = captureLog(t);
  const mistakes = {
    SECRET: () => Promise.reject(new Error('SECRET')),
    'write takes a string': (run) => run.write(1),
    'not Map': () => new Map(),
    BigInt: (run) => run.ask('?', { state: 1n }),
    'use an empty value': (run) => run.save(null),
    'a reason is a string': (run) => run.fail(),
    'a Buffer': (run) => run.writeFile('a.txt', 'text'),
    'over 23 MiB': (run) => run.writeFile('big', Buffer.alloc(24 << 20)),
    'over 32 MiB': (run) => run.writeData('x'.repeat(32 << 20)),
  };
  const client = await served(t, (run) => mistakes[run.text](run));
  for (const logged of Object.keys(mistakes)) {
    const task = await client.send(logged);
    assert.deepEqual([task.state, task.answer, task.reason], ['failed', '', INTERNAL]);
    assert.ok(log().includes(logged) && log().includes(task.id), log());
  }
});

test('a cancel aborts the signal and closes a generator', async (t) => {
  const events = new EventEmitter();
  const [started, closed] = [once(events, 'started'), once(events, 'closed')];
  const client = await served(t, async function* (run) {
    try {
      events.emit('started');
      await once(run.signal, 'abort');
      for (;;) yield null;
    } finally {
      events.emit('closed', run.canceled);
    }
  });
  const task = await client.send('go', { wait: false });
  await started;
  assert.equal((await client.cancel(task)).state, 'canceled');
  assert.deepEqual(await closed, [true]);
});

test('a server that cannot start says why', async () => {
  await assert.rejects(
    serving(() => {}, { flags: ['--no-such-flag'] }),
    /--no-such-flag/,
  );
});
