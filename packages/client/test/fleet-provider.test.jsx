// What only a fleet's provider does. The suite in `providers` has what it shares with a hub's.

import './dom.js';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { StrictMode, useEffect } from 'react';
import { createRoot } from 'react-dom/client';
import { renderToString } from 'react-dom/server';
import { answerOf, CallError, Fleet, newId } from '../src/index.js';
import * as hooks from '../src/react/index.js';
import { executors, MockAgent } from '../src/testing/index.js';
import { settle } from './stand-in.js';

globalThis.IS_REACT_ACT_ENVIRONMENT = false;

function Probe({ use, onRender }) {
  const value = use();
  useEffect(() => void onRender(value));
}

/** Renders, and gives the hook's first value that is not falsy. */
function render(root, fleet, use) {
  return new Promise((resolve) =>
    root.render(
      <StrictMode>
        <hooks.FleetProvider fleet={fleet}>
          <Probe key={newId()} use={use} onRender={(value) => value && resolve(value)} />
        </hooks.FleetProvider>
      </StrictMode>,
    ),
  );
}

function newRoot(t) {
  const root = createRoot(document.createElement('div'));
  t.after(() => root.unmount());
  return root;
}

test('a function makes one fleet, not on a server, and it is closed with the provider', async (t) => {
  const create = t.mock.fn(() => Fleet.create());
  renderToString(
    <hooks.FleetProvider fleet={create}>
      <Probe use={hooks.useFleet} />
    </hooks.FleetProvider>,
  );
  await settle();
  assert.equal(create.mock.callCount(), 0);

  const root = newRoot(t);
  const fleet = await render(root, () => create(), hooks.useFleet);
  assert.equal(await render(root, () => create(), hooks.useFleet), fleet);
  assert.deepEqual([create.mock.callCount(), fleet.agents()], [1, []]);
  root.unmount();
  await settle();
  assert.throws(() => fleet.agents(), { code: 'closed' });
});

test('a fleet that was given stays open, and another replaces it', async (t) => {
  const root = newRoot(t);
  for (const name of ['first', 'second']) {
    const fleet = await Fleet.create({ agents: { [name]: (await MockAgent.create({ name })).agent } });
    await render(root, fleet, () => hooks.usePeerStatus(name)?.state === 'ready');
    t.after(() => assert.deepEqual(fleet.agents(), [name]));
  }
  root.unmount();
  await settle();
});

test('a fleet that cannot be created says why, and is tried again', async (t) => {
  let url = 'ftp://wrong';
  const root = newRoot(t);
  const create = () => Fleet.create({ agents: { a: url } });
  const [source, { state }] = await render(root, create, () => {
    const both = [hooks.useSource(), hooks.useConnection()];
    return hooks.useCacheEntry({ kind: 'approvals' }).error && both;
  });
  assert.equal(state, 'refused');
  await assert.rejects(source.task({ agent: 'a', taskId: 't' }).result(), /no fleet could be created/);
  url = (await MockAgent.create()).url;
  source.reconnect();
  await render(root, create, () => hooks.useCacheEntry({ kind: 'approvals' }).data);
});

test("a failed command has the fleet's error as its cause", async (t) => {
  const mock = await MockAgent.create({ faults: { failFirst: 1 } });
  const create = () => Fleet.create({ agents: { a: mock.agent }, retry: { retries: 0 } });
  const source = await render(newRoot(t), create, hooks.useSource);
  const error = await source.send('a', 'hi').catch((error) => error);
  assert.deepEqual([error.name, error.status, error.cause instanceof CallError], ['HubError', 502, true]);
});

test('a wait ends when the policy denies the question', async (t) => {
  const mock = await MockAgent.create({ executor: executors.ask() });
  const create = () => Fleet.create({ agents: { a: mock.agent }, policy: () => 'deny' });
  const handle = await (await render(newRoot(t), create, hooks.useSource)).send('a', 'hi');
  await assert.rejects(handle.settled(), { name: 'HubError', status: 403 });
  await assert.rejects(handle.result(), { name: 'HubError', status: 403 });
  await handle.cancel();
  await assert.rejects(handle.result(), { name: 'TaskFailed' });
});

test('a handle follows an agent that starts a new task for an answer, as fasta2a does', async (t) => {
  const executor = (run) => (run.text === 'hi' ? run.ask('Which?') : run.complete(`got ${run.text}`));
  const mock = await MockAgent.create({ executor, card: { capabilities: {} } });
  const withoutTaskId = async (...call) => {
    const request = new Request(...call);
    if (request.method === 'GET') return mock.fetch(request);
    const body = await request.json();
    delete body.params.message?.taskId;
    return mock.fetch(request.url, { method: 'POST', headers: request.headers, body: JSON.stringify(body) });
  };
  const create = () => Fleet.create({ agents: { a: { url: mock.url, fetch: withoutTaskId } } });
  const handle = await (await render(newRoot(t), create, hooks.useSource)).send('a', 'hi');
  const asked = await handle.settled();
  await handle.respond('blue');
  assert.equal(answerOf(await handle.result()), 'got blue');
  assert.notEqual(handle.taskId, asked.id);
});

test('a payment waits in the inbox, is not approved by a yes, and is paid', async (t) => {
  const mock = await MockAgent.create();
  const offer = { scheme: 'exact', network: 'base', maxAmountRequired: '5', payTo: '0x1', asset: '0x2' };
  const fetch = async (...call) => {
    const request = new Request(...call);
    const isFree = request.method === 'GET' || request.headers.has('x-payment');
    return isFree ? mock.fetch(request) : Response.json({ x402Version: 1, accepts: [offer] }, { status: 402 });
  };
  const create = () => Fleet.create({ agents: { a: { url: mock.url, fetch } }, pay: () => btoa('signed') });
  const root = newRoot(t);
  const sending = (await render(root, create, hooks.useSource)).send('a', 'hi');
  const { pending, approve, resolve } = await render(root, create, () => {
    const inbox = hooks.usePendingInput();
    return inbox.pending.length && inbox;
  });
  assert.equal(pending[0].need, 'x402-payment');
  await assert.rejects(approve(pending[0].id), { status: 400 });
  await resolve(pending[0].id, { action: 'pay' });
  assert.equal((await (await sending).result()).state, 'TASK_STATE_COMPLETED');
});

test("useVersioned follows a store of one's own", async (t) => {
  let [version, changed] = [1];
  const subscribe = (listener) => ((changed = listener), () => {});
  const root = newRoot(t);
  const seen = (wanted) =>
    new Promise((resolve) => {
      const use = () => hooks.useVersioned(subscribe, () => version);
      root.render(<Probe use={use} onRender={(value) => (value === wanted ? resolve() : changed(version++))} />);
    });
  await seen(3);
  assert.equal(version, 3);
});
