// Agents that keep their answer elsewhere than in an artifact's text. They are scripts of what Strands and
// LangGraph send, since a2ax's own suite covers the real frameworks.
import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { after, before, it } from 'node:test';
import { listen } from '../../../e2e/hosts/support.mjs';
import { newUser, Pi } from './pi.mjs';

let pi;
before(async () => (pi = new Pi(await newUser())));
after(() => pi.quit());

const text = (words, metadata) => ({ kind: 'text', text: words, metadata });
let tasks = 0;

/**
 * An agent with one task. A step is the text of a working status, an artifact's parts, or a promise to wait for.
 * A send that is not streamed leaves the task working, and the task has completed when it is next asked for.
 */
async function agentThat(...steps) {
  const ids = { taskId: `task-${(tasks += 1)}`, contextId: 'c' };
  const task = { kind: 'task', id: ids.taskId, contextId: 'c', history: [], artifacts: [] };
  task.status = { state: 'working' };
  async function run(send) {
    for (const [at, step] of steps.entries()) {
      if (step instanceof Promise) {
        await step;
      } else if (typeof step === 'string') {
        if (task.status.message) task.history.push(task.status.message);
        const message = { kind: 'message', messageId: `m${at}`, role: 'agent', parts: [text(step)] };
        task.status = { state: 'working', message };
        send({ kind: 'status-update', ...ids, status: task.status });
      } else {
        task.artifacts.push({ artifactId: `a${at}`, parts: step });
        send({ kind: 'artifact-update', ...ids, artifact: task.artifacts.at(-1), lastChunk: true });
      }
    }
    if (task.status.message) task.history.push(task.status.message);
    task.status = { state: 'completed' };
    send({ kind: 'status-update', ...ids, status: task.status, final: true });
  }
  const { url } = await listen(async (request, response) => {
    response.setHeader('content-type', 'application/json');
    if (request.method === 'GET')
      return response.end(
        JSON.stringify({ name: 'habit', url, protocolVersion: '0.3.0', capabilities: { streaming: true } }),
      );
    const { id, method } = await json(request);
    const reply = (result) => JSON.stringify({ jsonrpc: '2.0', id, result });
    if (method !== 'message/stream') response.end(reply(task));
    if (method === 'message/send') await run(() => undefined);
    if (method !== 'message/stream') return;
    response.setHeader('content-type', 'text/event-stream');
    const send = (result) => response.write(`data: ${reply(result)}\n\n`);
    send(task);
    await run(send);
    response.end();
  });
  return { url, id: ids.taskId };
}

it('shows notes and tokens from statuses as they come, and then the whole answer', async () => {
  const [looked, begun] = [Promise.withResolvers(), Promise.withResolvers()];
  const { url, id } = await agentThat('Looking it up...', looked.promise, 'do ', 'not ', begun.promise, 'deploy');
  pi.send({ type: 'prompt', message: `/a2a-send ${url} go` });
  await pi.next(({ widgetLines }) => /working \(Looking it up\.\.\.\)$/.test(widgetLines?.[0]));
  assert.equal(await pi.type(`/a2a-status ${id} ${url}`), `Task ${id}:\nTask ${id}: working: Looking it up...`);
  looked.resolve();
  await pi.next(({ widgetLines }) => /working do not$/.test(widgetLines?.[0]));
  assert.equal(await pi.type(`/a2a-status ${id} ${url}`), `Task ${id}:\nTask ${id}: working: do not `);
  begun.resolve();
  assert.equal(await pi.says(/deploy/), `${url}:\ndo not deploy`);
  assert.equal(await pi.type(`/a2a-status ${id} ${url}`), `Task ${id}:\ndo not deploy`);
});

it('gives the model the answer alone, with its data and the names of its files', async () => {
  const file = { kind: 'file', file: { name: 'chart.png', mimeType: 'image/png', bytes: 'iVBORw==' } };
  for (const [steps, answer] of [
    [['do ', 'do not ', 'do not deploy'], 'do not deploy'],
    [[[text('Hmm.', { adk_thought: true }), text('Lisbon')]], 'Lisbon'],
    [[[text('Sales rose.'), { kind: 'data', data: { n: 1 } }, file]], 'Sales rose.\n{"n":1}\n[file: chart.png]'],
  ]) {
    const { url } = await agentThat(...steps);
    assert.deepEqual(await pi.tool('a2a_call', { agent_url: url, message: 'go' }), { text: answer, isError: false });
  }
});

it('takes a reply that is not understood for an error, also in the background', async () => {
  const odd = [{ kind: 'table', rows: [['Lisbon']] }];
  const { text, isError } = await pi.tool('a2a_call', { agent_url: (await agentThat(odd)).url, message: 'go' });
  assert.match(text, /no answer that a2ax can read.*Lisbon/s);
  assert.ok(isError);

  const chained = await pi.type(`/a2a-chain ${(await agentThat(odd)).url} go | ${(await agentThat('no')).url} go`);
  assert.match(chained, /no answer that a2ax can read.*The chain stopped at step 1/s);

  const { url, id } = await agentThat(odd);
  pi.send({ type: 'prompt', message: `/a2a-send-async ${url} go` });
  await pi.says(new RegExp(`, task ${id}:\\n.*no answer that a2ax can read`));
});
