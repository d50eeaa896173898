import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Fleet, PaymentError } from '@a2ax/client';
import { executors } from '@a2ax/client/testing';
import { firstPrompt, fleetOf, gate, memoryStorage, rig, topic, until } from './support.js';

const deploys = { executor: executors.askApproval('deploy', { target: 'prod' }) };

test('a question reaches the inbox though nobody keeps the handle, and is decided once', async (t) => {
  const audited = [];
  const { fleet } = await rig(t, { executor: executors.ask('Where?') }, { onAudit: (entry) => audited.push(entry.by) });
  await fleet.send('a', 'book');
  globalThis.gc();
  const prompt = await firstPrompt(fleet);
  assert.deepEqual([prompt.question, prompt.asked.request], ['Where?', 'book']);

  const tries = ['ada', 'bob'].map((by) => fleet.approvals.approve(prompt.id, 'Oslo', { by }));
  const [first, second] = await Promise.allSettled(tries);
  assert.deepEqual([first.status, second.reason.name, second.reason.code], ['fulfilled', 'ApprovalError', 'not-open']);
  assert.equal(await (await fleet.task(prompt)).answer(), 'got: Oslo');
  const [{ outcome, detail }] = await fleet.approvals.audit();
  assert.deepEqual([outcome, detail, audited], ['answered', 'Oslo', ['ada']]);
});

for (const [decision, answer] of [
  ['allow', 'ran deploy with {"target":"prod"}'],
  [{ action: 'approve', arguments: { 1: { data: { target: 'test' } } } }, 'ran deploy with {"target":"test"}'],
  [{ action: 'deny', reason: 'Friday' }, 'declined: Friday'],
]) {
  test(`a policy's decision on a tool call leads to "${answer}"`, async (t) => {
    const policy = async ({ asked }) => (asked.calls[0].name === 'deploy' ? decision : 'ask');
    const { fleet } = await rig(t, deploys, { policy });
    assert.equal(await (await fleet.send('a', 'ship')).answer(), answer);
  });
}

for (const [what, policy] of [
  ['throws', () => assert.fail('a bug')],
  ['returns true', () => true],
  ['returns null', () => null],
  ['misspells a denial', () => ({ action: 'dney' })],
]) {
  test(`a policy that ${what} approves nothing`, async (t) => {
    const logged = t.mock.method(console, 'error', () => {});
    const { fleet } = await rig(t, deploys, { policy });
    const handle = await fleet.send('a', 'ship');
    await handle.settled();
    assert.equal(handle.approval.asked.calls[0].name, 'deploy');
    assert.match(logged.mock.calls[0].arguments[0], /the policy failed/);
  });
}

test('a late answer does not land on the next question', async (t) => {
  const { fleet } = await rig(t, { executor: (run) => run.ask(run.isAnswer ? 'Delete it?' : 'Keep it?') });
  const slow = await fleet.send('a', 'go');
  await slow.settled();
  const quick = await fleet.task(slow);
  await quick.respond('no');
  await quick.settled();
  await assert.rejects(slow.respond('yes'), { code: 'not-open' });
  assert.equal(quick.approval.question, 'Delete it?');
});

test('a second click on an answered question does not land on the next one', async (t) => {
  const { mock, fleet } = await rig(t, { executor: (run) => run.ask(run.isAnswer ? 'Delete it?' : 'Keep it?') });
  const handle = await fleet.send('a', 'go');
  await handle.settled();
  await handle.respond('yes');
  const isNext = ([open]) => open?.question === 'Delete it?';
  await until((listener) => fleet.approvals.subscribe(listener), isNext);
  await assert.rejects(handle.respond('yes'), { code: 'not-open' });
  await handle.settled();
  await handle.respond('no');
  const sent = mock.calls.flatMap(({ params }) => params.message?.parts ?? []);
  assert.deepEqual(sent, [{ text: 'go' }, { text: 'yes' }, { text: 'no' }]);
});

test("a streaming task's view does not read the storage for each chunk", async (t) => {
  const storage = memoryStorage();
  const gates = [gate(), gate(), gate()];
  const executor = async (run) => {
    for (const [index, { opened }] of gates.entries()) {
      run.chunk(`${index} `);
      await opened;
    }
  };
  const { fleet } = await rig(t, { executor }, { storage });
  const { taskId } = await fleet.send('a', 'go');
  const task = { kind: 'task', agent: 'a', taskId };
  t.after(fleet.watch(task, () => {}));
  await topic(fleet, task, ({ answer }) => answer === '0 ');
  const load = t.mock.method(storage, 'load');
  gates[0].open();
  gates[1].open();
  await topic(fleet, task, ({ answer }) => answer === '0 1 2 ');
  assert.equal(load.mock.callCount(), 0);
});

test('a question expires', async (t) => {
  const { fleet } = await rig(t, { executor: executors.ask() }, { approvalsExpireMs: 20 });
  await assert.rejects((await fleet.send('a', 'go')).result(), { code: 'denied' });
  assert.equal((await fleet.approvals.audit())[0].outcome, 'expired');
});

test('a new fleet on the same storage has the task, the approval and the audit', async (t) => {
  const storage = memoryStorage();
  const executor = (run) => (run.text === 'two' ? run.complete('done') : run.ask(`after ${run.text}`));
  const { fleet: before, mock } = await rig(t, { executor }, { storage });
  const handle = await before.send('a', 'start');
  await handle.settled();
  await handle.respond('one');
  await handle.settled();
  const { id } = handle.approval;
  before.close();

  const after = await fleetOf(t, mock, { storage });
  const [task] = await after.tasks();
  assert.deepEqual([task.taskId, task.preview], [handle.taskId, 'start']);
  await after.approvals.approve(id, 'two');
  assert.equal(await (await after.task(task)).answer(), 'done');
  const audit = (await after.approvals.audit()).map((entry) => `${entry.id} ${entry.detail}`);
  assert.deepEqual(audit, ['2 two', '1 one']);
});

test('of two fleets on one storage, one decides, and neither loses a task', async (t) => {
  const storage = memoryStorage();
  const { fleet: one, mock } = await rig(t, deploys, { storage });
  const two = await fleetOf(t, mock, { storage });
  const sends = Array.from({ length: 20 }, (_, index) => [one, two][index % 2].send('a', `ship ${index}`));
  await Promise.all((await Promise.all(sends)).map((handle) => handle.settled()));
  assert.equal((await two.tasks()).length, 20);
  const { id } = await firstPrompt(two);
  const results = await Promise.allSettled([one, two].map((fleet) => fleet.approvals.approve(id)));
  assert.deepEqual(results.map(({ status }) => status).sort(), ['fulfilled', 'rejected']);
  assert.equal(mock.calls.filter(({ params }) => params.message?.taskId).length, 1);
});

test('a storage that holds something else is refused, and left as it is', async () => {
  const storage = { ...memoryStorage(), text: '{"theme":"dark"}' };
  await assert.rejects(Fleet.create({ storage }), { code: 'storage', message: /something other/ });
  assert.equal(storage.text, '{"theme":"dark"}');
});

test("a task's topic shows who decided, and withholds a credential", async (t) => {
  const { fleet } = await rig(t, { executor: (run) => (run.isAnswer ? run.complete('in') : run.askAuth('Sign in')) });
  const { agent, taskId } = await fleet.send('a', 'bill me');
  const { prompt } = await topic(fleet, { kind: 'task', agent, taskId }, (task) => task.prompt);
  await fleet.approvals.approve(prompt.id, 'the-password', { by: 'ada' });
  const task = await topic(fleet, { kind: 'approval', id: prompt.id }, ({ state }) => state.endsWith('COMPLETED'));
  assert.deepEqual([task.title, task.answer, task.messages.at(-1).decided.by], ['bill me', 'in', 'ada']);
  assert.doesNotMatch(JSON.stringify(task), /the-password/);
  const board = await topic(fleet, { kind: 'board' }, ({ tasks }) => tasks.length > 0);
  assert.deepEqual(board.counts, [{ state: 'TASK_STATE_COMPLETED', tasks: 1 }]);
  await topic(fleet, { kind: 'agents' }, ([agent]) => agent.card.name === 'mock');
});

/** Puts a paywall in front of the agent `a`. */
function addPaywall(fleet, mock) {
  const offer = { scheme: 'exact', network: 'base', maxAmountRequired: '100', asset: 'USDC', payTo: '0x1' };
  const fetch = async (url, init) =>
    init.method === 'POST' && init.headers['x-payment'] !== 'signed'
      ? Response.json({ x402Version: 1, accepts: [offer] }, { status: 402 })
      : mock.fetch(url, init);
  fleet.add('a', { url: mock.url, fetch });
}

test('a payment is made only once a person approves it, whatever the policy allows', async (t) => {
  const pay = t.mock.fn(() => 'signed');
  const { fleet, mock } = await rig(t, {}, { pay, policy: () => 'allow' });
  addPaywall(fleet, mock);
  const sending = fleet.send('a', 'x');
  const prompt = await firstPrompt(fleet);
  assert.deepEqual([prompt.need, prompt.challenge.offers[0].amount, pay.mock.callCount()], ['x402-payment', '100', 0]);
  await fleet.approvals.pay(prompt.id);
  assert.equal(await (await sending).answer(), 'echo: x');
  assert.equal(pay.mock.callCount(), 1);
});

test('a payment that is denied throws its challenge', async (t) => {
  const { fleet, mock } = await rig(t, {}, { pay: () => 'signed', policy: () => 'deny' });
  addPaywall(fleet, mock);
  const error = await fleet.send('a', 'x').catch((error) => error);
  assert.ok(error instanceof PaymentError);
  assert.deepEqual([error.status, error.challenge.offers[0].payTo, mock.calls.length], [402, '0x1', 0]);
});
