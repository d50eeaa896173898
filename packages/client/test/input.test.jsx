import assert from 'node:assert/strict';
import { test } from 'node:test';
import { standIn } from './stand-in.js';

async function sent(input, options) {
  const { hub, next } = standIn();
  const sending = hub.send('a', input, options);
  const request = await Promise.race([next(), sending]);
  request.reply({ kind: 'task', agent: 'a', taskId: 't' });
  await sending;
  return JSON.parse(request.body);
}

test('an A2A message is sent whole', async () => {
  const message = {
    messageId: 'm',
    role: 'ROLE_USER',
    contextId: 'c',
    taskId: 't',
    referenceTaskIds: ['r'],
    extensions: ['urn:e'],
    metadata: { a: 1 },
    parts: [{ text: 'hi', metadata: { b: 2 } }, { data: null }, { raw: 'AP8=', filename: 'f', mediaType: 'a/b' }],
  };
  assert.deepEqual(await sent(message), message);
  assert.deepEqual(await sent(message, { messageId: 'n', contextId: 'd', skillId: 's', metadata: { z: 0 } }), {
    ...message,
    messageId: 'n',
    contextId: 'd',
    metadata: { a: 1, z: 0, 'a2aq/skillId': 's' },
  });
});

test('a message of A2A 0.3, or as @a2a-js/sdk holds it, says the same', async () => {
  const file = { filename: 'f', mediaType: 'a/b' };
  const parts = [{ text: 'hi' }, { data: { n: 1 } }, { raw: 'AP8=', ...file }, { url: 'https://a.example/f', ...file }];
  const old = [
    { kind: 'text', text: 'hi' },
    { kind: 'data', data: { n: 1 } },
    { kind: 'file', file: { bytes: 'AP8=', name: 'f', mimeType: 'a/b' } },
    { kind: 'file', file: { uri: 'https://a.example/f', name: 'f', mimeType: 'a/b' } },
  ];
  const unset = { metadata: undefined, filename: '', mediaType: '' };
  const held = [
    { content: { $case: 'text', value: 'hi' }, ...unset },
    { content: { $case: 'data', value: { n: 1 } }, ...unset },
    { content: { $case: 'raw', value: Buffer.of(0, 255) }, ...file },
    { content: { $case: 'url', value: 'https://a.example/f' }, ...file },
  ];
  for (const message of [
    { kind: 'message', messageId: 'm', role: 'user', parts: old },
    { messageId: 'm', role: 1, parts: held, contextId: '', taskId: '', extensions: [], referenceTaskIds: [] },
  ])
    assert.deepEqual(await sent(message), { messageId: 'm', role: 'ROLE_USER', parts });
});

test('bytes travel as a file, and JSON text keeps its details', async () => {
  assert.deepEqual((await sent([Uint8Array.of(0, 255), { json: '1', mediaType: 'a/b' }])).parts, [
    { raw: 'AP8=', mediaType: 'application/octet-stream' },
    { data: 1, mediaType: 'a/b' },
  ]);
});

test('what would not arrive as it was meant is refused, and nothing is sent', async () => {
  const { hub, arrived } = standIn();
  for (const [input, message] of [
    [{ city: 'Lisbon' }, /an object with city is not a part/],
    [{ message: { parts: ['hi'] } }, /an object with message is not a part/],
    [{ text: 'hi', city: 'Lisbon' }, /is not a part/],
    [{ text: 'hi', data: 1 }, /is not a part/],
    [{ kind: 'file', size: 1, source: { path: 'p' } }, /is not a part/],
    [{ data: undefined }, /is not a part/],
    [new URL('https://a.example'), /is not a part/],
    [['hi', ['nested']], /is not a part/],
    [['hi', { parts: ['nested'] }], /is not a part/],
    [undefined, /undefined is not a part/],
    [7, /7 is not a part/],
    [[], /is empty/],
    [{ parts: [] }, /is empty/],
    [{ text: 7 }, /text must be a string/],
    [{ data: { amount: NaN } }, /cannot hold NaN/],
    [{ data: new Map([['a', 1]]) }, /cannot hold \[object Map\]/],
    [{ data: () => {} }, /cannot hold a function/],
  ])
    await assert.rejects(hub.send('a', input), { name: 'TypeError', message });
  assert.equal(arrived.length, 0);
});

test('a mistaken decision approves nothing', async () => {
  const { hub, arrived } = standIn();
  for (const [decision, message] of [
    [{ action: 'reject' }, /not reject/],
    [{}, /not undefined/],
    ['deny', /not undefined/],
    [{ action: 'approve', answer: 'no' }, /has no answer/],
    [{ action: 'approve', arguments: { call: { amount: 5 } } }, /give data as/],
    [{ action: 'answer', message: { parts: ['no'], metadata: { a: 1 } } }, /only parts/],
  ])
    await assert.rejects(hub.decide('p', decision), { name: 'TypeError', message });
  assert.equal(arrived.length, 0);
});

test('a message answers a question with its parts', async () => {
  const { hub, next } = standIn();
  const approved = hub.approve('p', { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'no' }] });
  const request = await next();
  request.reply({});
  await approved;
  assert.equal(request.body, '{"parts":[{"text":"no"}]}');
});
