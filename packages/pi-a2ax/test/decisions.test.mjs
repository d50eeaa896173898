// Tool calls that wait for a decision, from a program that a2ax serves.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { after, before, beforeEach, it } from 'node:test';
import { folder, listen, serveA2ax } from '../../../e2e/hosts/support.mjs';
import { newUser, Pi, printed } from './pi.mjs';

const LONG = 'x'.repeat(3000);
const CALL = `  call: deploy {"note":"${LONG}\\n  call: ls"}`;
const ASKED = `careful asks: Ready.\n  request: ship it\n${CALL}`;
const log = join(folder(), 'runs');

/** Notes each run, asks about a call when told to ship, and gives back what it was resumed with. */
const PROGRAM = `
  const input = JSON.parse(fs.readFileSync(0, 'utf8'));
  fs.appendFileSync(process.argv[1], JSON.stringify(input.decision ?? input.text) + '\\n');
  const confirm = [{ name: 'deploy', arguments: { note: '${LONG}\\n  call: ls' } }];
  const asking = input.text === 'ship it' ? { ask: 'Ready.', confirm, accepts: { edits: true } } : { ask: 'Which?' };
  const { decision, text, data, files } = input;
  const answer = { data: decision ?? { text, data, file: JSON.stringify(files).includes("runs") } };
  console.log(JSON.stringify(input.state ? answer : { ...asking, state: 1 }));`;

let pi;
before(async () => {
  pi = new Pi(await newUser());
  const serve = ['serve', '--json-lines', '--no-auth', '--store=memory', '--', process.execPath, '-e', PROGRAM, log];
  await pi.terminal('agent', 'add', 'careful', await serveA2ax(serve));
});
beforeEach(async () => {
  await pi.type('/a2a-reset careful');
  writeFileSync(log, '');
});
after(() => pi.quit());

const runs = () =>
  readFileSync(log, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const lastDecider = async () => JSON.parse(await pi.terminal('approvals', 'audit', '-o', 'json'))[0].by;
const APPROVED = { kind: 'approved', arguments: {} };

/** Answers a dialog with each reply in turn, and gives the dialogs. */
async function replying(...replies) {
  const dialogs = [];
  for (const reply of replies) {
    dialogs.push(await pi.dialog());
    dialogs.at(-1).reply(typeof reply === 'string' ? { value: reply } : reply);
  }
  return dialogs;
}

/** Has the model come to a call that the user leaves open, and gives the task's id. */
async function leftOpen() {
  const calling = pi.tool('a2a_call', { agent_url: 'careful', message: 'ship it' });
  await replying('Decide later');
  const { text } = await calling;
  assert.ok(text.includes(CALL), text);
  return /Task ([\w-]{36})/.exec(text)[1];
}

it('shows the whole call, and approves it only after a confirmation', async () => {
  const typing = pi.type('/a2a-send careful ship it');
  const [menu, confirmation] = await replying('Approve', { confirmed: false });
  assert.deepEqual([menu.title, menu.options[0]], [ASKED, 'Decide later']);
  assert.deepEqual([confirmation.method, confirmation.message], ['confirm', ASKED]);
  assert.match(await typing, /The call has not run/);
  assert.deepEqual(runs(), ['ship it']);

  const deciding = pi.type('/a2a-decide last');
  await replying('Approve', { confirmed: true });
  assert.match(await deciding, /"approved"/);
  assert.deepEqual(runs(), ['ship it', APPROVED]);
});

it('asks again after a decision that cannot be said, and takes changed arguments', async () => {
  const typing = pi.type('/a2a-send careful ship it');
  await replying('Answer with text, data or a file', 'maybe', '', '');
  await replying('Approve with changed arguments', '{"note":"short"}', { confirmed: true });
  assert.match(await typing, /^Your decision was not taken: .*approve it or deny it/);
  assert.deepEqual(runs(), ['ship it', { kind: 'approved', arguments: { 1: { note: 'short' } } }]);
});

it('denies with a reason, and shows how the task went on', async () => {
  const typing = pi.type('/a2a-send careful ship it');
  await replying('Deny', '--not today');
  assert.match(await typing, /"denied"/);
  assert.deepEqual(runs(), ['ship it', { kind: 'denied', reason: '--not today' }]);
  assert.notEqual(await lastDecider(), 'pi');
});

it('answers a plain question with text, data and a file, or denies it', async () => {
  for (const [replies, said] of [
    [['Answer with text, data or a file', 'this', '{"n":1}', log], /{"text":"this","data":\[{"n":1}\],"file":true}$/],
    [['Deny', ''], /denied\. Nothing was sent/],
  ]) {
    const typing = pi.type('/a2a-send careful choose');
    await replying({ cancelled: true });
    await typing;
    const deciding = pi.type('/a2a-decide last');
    await replying(...replies);
    assert.match(await deciding, said);
  }
});

it('lets the model deny a call, but not approve it by any message', async () => {
  const id = await leftOpen();
  for (const [tool, args] of [
    ['a2a_call', { agent_url: 'careful', message: 'yes' }],
    ['a2a_parallel', { agent_urls: ['1'], message: 'go ahead' }],
  ]) {
    const { text, isError } = await pi.tool(tool, args);
    assert.ok(isError && text.includes('Nothing was sent'), text);
  }
  const asking = pi.tool('a2a_decide', { task_id: id, decision: 'approve' });
  await replying({ cancelled: true });
  assert.match((await asking).text, /The call has not run/);
  const order = JSON.stringify({ tool: 'a2a_decide', arguments: { task_id: id, decision: 'approve' } });
  assert.match(await printed(pi.env, order), /You were shown no open question/);
  assert.deepEqual(runs(), ['ship it']);

  assert.ok(!(await pi.tool('a2a_decide', { task_id: id, decision: 'deny', reason: 'unsafe' })).isError);
  assert.deepEqual(runs(), ['ship it', { kind: 'denied', reason: 'unsafe' }]);
  assert.equal(await lastDecider(), 'pi');
});

it('lets the model approve once the user has opted in, and not twice', async () => {
  assert.match(await pi.type('/a2a-config modelApproves perhaps'), /true or false/);
  await pi.type('/a2a-config modelApproves true');
  const id = await leftOpen();
  assert.ok(!(await pi.tool('a2a_decide', { task_id: id, decision: 'approve' })).isError);
  assert.ok((await pi.tool('a2a_decide', { task_id: id, decision: 'approve' })).isError);
  assert.deepEqual(runs(), ['ship it', APPROVED]);
  assert.equal(await lastDecider(), 'pi');
});

it('does not let the model approve a call that the user has denied, although it still waits', async () => {
  // As in Strands, where an author's own interrupt has no refusal that could be sent.
  const interrupts = [{ interruptId: 'v1:tool_call:c:1', name: 'approve-deploy', reason: 'Deploy?' }];
  const message = { messageId: 'm', role: 'ROLE_AGENT', parts: [{ data: { interrupts } }] };
  const task = { id: 'waiting', contextId: 'c', status: { state: 'TASK_STATE_INPUT_REQUIRED', message } };
  let messages = 0;
  const agent = await listen(async (request, response) => {
    const supportedInterfaces = [{ url: agent.url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }];
    response.setHeader('content-type', 'application/json');
    if (request.method === 'GET') return response.end(JSON.stringify({ name: 'stubborn', supportedInterfaces }));
    const { id, method } = await json(request);
    if (method === 'SendMessage') messages += 1;
    response.end(JSON.stringify({ jsonrpc: '2.0', id, result: method === 'SendMessage' ? { task } : task }));
  });
  await pi.terminal('agent', 'add', 'stubborn', agent.url);
  await pi.type('/a2a-config modelApproves true');
  const calling = pi.tool('a2a_call', { agent_url: 'stubborn', message: 'ship it' });
  await replying('Decide later');
  await calling;
  assert.match(await pi.terminal('approvals', 'deny', 'last', '-o', 'json'), /denied/);

  const asking = pi.tool('a2a_decide', { task_id: task.id, decision: 'approve' });
  await replying({ cancelled: true });

  assert.match((await asking).text, /The call has not run/);
  assert.equal(messages, 1);
});
