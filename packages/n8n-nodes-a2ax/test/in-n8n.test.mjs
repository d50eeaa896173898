// The whole package in a real n8n. Run it with `e2e/hosts/run n8n`.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { globSync, readFileSync, utimesSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import {
  A2AX,
  answers,
  folder,
  listen,
  peer,
  run,
  scriptedModel,
  serveA2ax,
  until,
} from '../../../e2e/hosts/support.mjs';
import { askingCases, rpc, said, send, textOf } from './asking.mjs';
import { callingCases } from './calling.mjs';
import { decidingCases } from './deciding.mjs';
import { frameworkCases } from './frameworks.mjs';
import { inLine, node, startN8n } from './n8n.mjs';
import { savedCases } from './saved.mjs';
import { BEARER, post, servingCases } from './serving.mjs';

const n8n = await startN8n();
const stock = (name, type, version, parameters) => node(name, `n8n-nodes-base.${type}`, version, parameters);
const ours = (type, parameters, rest) => node(type, `n8n-nodes-a2ax.${type}`, 1, parameters, rest);
const example = (name) => JSON.parse(readFileSync(new URL(`../examples/${name}.json`, import.meta.url)));

const newestExecution = async (workflowId) =>
  (await n8n.api(`executions?filter=${JSON.stringify({ workflowId })}`)).results[0].id;

/** Runs the nodes after a webhook, and gives what the last one put out. */
async function execute(nodes, body, connections) {
  const path = randomUUID();
  const parameters = { path, httpMethod: 'POST', responseMode: 'lastNode', responseData: 'allEntries' };
  const line = [
    { ...stock('In', 'webhook', 2, parameters), webhookId: path },
    ...nodes.filter(({ name }) => !connections?.[name]),
  ];
  const workflowId = await n8n.publish({
    nodes: [line[0], ...nodes],
    connections: { ...inLine(line), ...connections },
  });
  const response = await until('the webhook', async () => {
    const headers = { 'content-type': 'application/json' };
    const reply = await fetch(`${n8n.url}/webhook/${path}`, { method: 'POST', headers, body: JSON.stringify(body) });
    return reply.status !== 404 && reply;
  });
  if (response.ok) return response.json();
  const { values } = await n8n.ended(await newestExecution(workflowId));
  const { error } = values[values[0].resultData];
  throw new Error(values[values[error].message]);
}

/** The ids of the workflows that `publishAgent` made, by their URL. */
const agents = new Map();

async function publishAgent(parameters, credential, after, connections) {
  const path = randomUUID();
  const credentials = credential && (await n8n.credential(credential));
  const trigger = ours('a2aTrigger', { ...parameters, path: `/agents/${path}/` }, { credentials, webhookId: path });
  const nodes = [{ ...trigger, name: 'A2A Trigger' }, ...after];
  const url = `${n8n.url}/webhook/agents/${path}`;
  agents.set(url, await n8n.publish({ nodes, connections: { ...inLine(nodes), ...connections } }));
  await until('the card', async () => (await fetch(`${url}/.well-known/agent.json`)).status !== 404);
  return url;
}

const host = {
  async call(parameters, { credential, items = [{}], file, continueOnFail } = {}) {
    const credentials = credential && (await n8n.credential(credential));
    const attach = {
      operation: 'toBinary',
      sourceProperty: 'file',
      options: { fileName: file?.fileName, mimeType: file?.mimeType },
    };
    const detach = `return Promise.all($input.all().map(async ({ json, binary = {} }, index) => {
      const files = await Promise.all(Object.entries(binary).map(async ([field, { fileName, mimeType }]) =>
        [field, { fileName, mimeType, bytes: [...(await this.helpers.getBinaryDataBuffer(index, field))] }]));
      return { json: { item: json, files } };
    }));`;
    const output = await execute(
      [
        stock('Items', 'splitOut', 1, { fieldToSplitOut: 'body.items', options: {} }),
        ...(file ? [stock('Attach', 'convertToFile', 1.1, attach)] : []),
        ours('a2a', parameters, { credentials, onError: continueOnFail && 'continueRegularOutput' }),
        stock('Detach', 'code', 2, { jsCode: detach }),
      ],
      { items: items.map((item) => ({ ...item, file: file?.bytes.toString('base64') ?? '' })) },
    );
    return output.map(({ item, files }) => ({
      json: item,
      files: Object.fromEntries(files.map(([field, found]) => [field, { ...found, bytes: Buffer.from(found.bytes) }])),
    }));
  },

  serveShop: (credential) =>
    publishAgent({ requireAuthentication: Boolean(credential) }, credential, example('ask-the-caller').nodes.slice(1)),

  serve: (parameters, credential) =>
    publishAgent(parameters, credential, [
      stock('Work', 'code', 2, {
        jsCode: `const { text } = $input.first().json.a2a;
          if (text === 'fail') throw new Error('a detail for the owner only');
          return text === 'silent' ? [] : $input.all();`,
      }),
      ours('a2aRespond', {
        outcome: '={{ $json.a2a.text === "reject" ? "rejected" : "completed" }}',
        text: '={{ $json.a2a.text.toUpperCase() }}',
        options: { data: '={{ $json.a2a }}', binaryFields: '={{ Object.keys($binary).join() }}' },
      }),
    ]),
};

callingCases(host);
decidingCases(host);
frameworkCases(host);
savedCases(host);
servingCases(host);
askingCases(host);

describe('in n8n', () => {
  const a2ax = (url, ...words) => run(A2AX, [...words, '-u', url], { env: { A2AX_HOME: folder() } });

  it('a2ax gets the result, the failure and a 401, in both versions', async () => {
    const url = await host.serve({}, BEARER);
    for (const command of ['send', 'stream']) {
      for (const version of ['1.0', '0.3']) {
        const call = (...words) => a2ax(url, command, '-o', 'text', '--a2a-version', version, ...words);
        const { code, stdout } = await call('--bearer', BEARER.token, 'hello');
        assert.deepEqual([code, stdout], [0, 'HELLO\n']);
        assert.equal((await call('--bearer', BEARER.token, 'fail')).code, 6);
        assert.match((await call('hello')).stderr, /401/);
      }
    }
  });

  it('a stream opens before the workflow ends', async () => {
    const { promise: held, resolve: hold } = Promise.withResolvers();
    const slow = await listen((_, response) => hold(response));
    const work = stock('Work', 'httpRequest', 4.2, { url: slow.url });
    const url = await publishAgent({ requireAuthentication: false }, undefined, [
      work,
      ours('a2aRespond', { text: '={{ $json.n }}' }),
    ]);
    const message = { messageId: 'm', role: 'user', parts: [{ kind: 'text', text: 'go' }] };
    const { body } = await fetch(url, {
      method: 'POST',
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'message/stream', params: { message } }),
    });
    const chunks = body.pipeThrough(new TextDecoderStream()).values();
    assert.match((await chunks.next()).value, /"state":"working"/);
    (await held).setHeader('content-type', 'application/json').end('{"n": 42}');
    assert.match((await Array.fromAsync(chunks)).join(''), /"text":"42".*"state":"completed".*"final":true/s);
  });

  it('the caller waits while n8n puts the workflow to sleep', async () => {
    const { promise: announced, resolve } = Promise.withResolvers();
    const listener = await listen(({ url }, response) => resolve(url, response.end()));
    const url = await publishAgent({ requireAuthentication: false }, undefined, [
      stock('Tell', 'httpRequest', 4.2, {
        url: `=${listener.url}/?id={{ $execution.id }}&resume={{ encodeURIComponent($execution.resumeUrl) }}`,
      }),
      { ...stock('Wait', 'wait', 1.1, { resume: 'webhook' }), webhookId: randomUUID() },
      ours('a2aRespond', { text: 'awake' }),
    ]);
    const sending = a2ax(url, 'send', '-o', 'text', 'go');
    const { searchParams } = new URL(await announced, listener.url);
    assert.equal((await n8n.ended(searchParams.get('id'))).status, 'waiting');
    await fetch(searchParams.get('resume'));
    assert.equal((await sending).stdout, 'awake\n');
  });

  it("the editor finds each node's icon", async () => {
    const types = await n8n.get('types/nodes.json');
    const found = (await types.json()).filter(({ name }) => name.startsWith('n8n-nodes-a2ax.'));
    assert.equal(found.length, 5);
    for (const { iconUrl } of found) assert.match(await (await n8n.get(iconUrl)).text(), /^<svg/);
  });

  it("the package brings the licences of the core's crates", () => {
    const path = `${n8n.home}/.n8n/nodes/node_modules/n8n-nodes-a2ax/dist/licenses.txt`;
    assert.match(readFileSync(path, 'utf8'), /^== serde_json /m);
  });

  it('a hub in front adds stored tasks, listing and push', async () => {
    const { promise: pushed, resolve } = Promise.withResolvers();
    const webhook = await listen(async (request, response) => {
      const event = await json(request);
      response.end();
      const { status, id, taskId } = event.statusUpdate ?? event.task ?? {};
      if (status?.state === 'TASK_STATE_COMPLETED') resolve(taskId ?? id);
    });
    const upstream = ['--upstream', `shouter=${await host.serve({}, BEARER)}`];
    const hub = await serveA2ax(['serve', ...upstream, '--no-auth', '--allow-push-to', '127.0.0.1'], {
      A2AX_UPSTREAM_TOKENS: `shouter=${BEARER.token}`,
    });
    const url = `${hub}/agents/shouter/`;
    await answers(`${url}.well-known/agent-card.json`);

    const params = {
      message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'keep me' }] },
      configuration: { returnImmediately: true, taskPushNotificationConfig: { url: webhook.url } },
    };
    const headers = { 'content-type': 'application/json', 'a2a-version': '1.0' };
    const sent = await fetch(url, {
      method: 'POST',
      headers,
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params }),
    });
    const { id } = (await sent.json()).result.task;
    assert.equal(await pushed, id);
    assert.equal((await a2ax(url, 'task', 'get', '-o', 'text', id)).stdout, 'KEEP ME\n');
    assert.deepEqual(
      JSON.parse((await a2ax(url, 'task', 'list')).stdout).tasks.map((task) => task.id),
      [id],
    );
    assert.equal((await a2ax(url, 'send', 'fail')).code, 6);
  });

  it('the AI agent uses the node as a tool', async () => {
    const credentials = await n8n.credential({ apiKey: 'unused', url: (await scriptedModel()).url }, 'openAiApi');
    const order = JSON.stringify({ tool: 'Helper', arguments: { message: 'echo from the model' } });
    const text = "={{ $fromAI('message', 'What to ask the agent', 'string') }}";
    const into = (type) => ({ [type]: [[{ node: 'Agent', type, index: 0 }]] });
    const [{ output }] = await execute(
      [
        node('Agent', '@n8n/n8n-nodes-langchain.agent', 3, { promptType: 'define', text: order, options: {} }),
        node('Model', '@n8n/n8n-nodes-langchain.lmChatOpenAi', 1, { model: 'scripted', options: {} }, { credentials }),
        node('Helper', 'n8n-nodes-a2ax.a2aTool', 1, { agentUrl: await peer('py10'), text }),
      ],
      {},
      { Model: into('ai_languageModel'), Helper: into('ai_tool') },
    );
    assert.match(output, /^The tool said: .*"text":"from the model"/);
  });

  it("the editor's test URL takes a call", async () => {
    const workflow = example('serve-a-workflow');
    Object.assign(workflow.nodes[0].parameters, { path: 'draft', requireAuthentication: false });
    const { id } = await n8n.save(workflow);
    await n8n.api(`workflows/${id}/run`, { triggerToStartFrom: { name: workflow.nodes[0].name } });
    const { stdout } = await a2ax(`${n8n.url}/webhook-test/draft`, 'send', '-o', 'text', 'one two three');
    assert.equal(stdout, '3 words\n');
  });

  it('the examples import, and the one calls the other', async () => {
    const credentials = await n8n.credential({ ...BEARER, baseUrl: n8n.url });
    const serving = example('serve-a-workflow');
    Object.assign(serving.nodes[0], { credentials });
    await n8n.publish(serving);
    const agentUrl = `${n8n.url}/webhook/word-counter`;
    await answers(agentUrl);

    const calling = example('call-an-agent');
    for (const found of calling.nodes.filter(({ type }) => type === 'n8n-nodes-a2ax.a2a')) {
      Object.assign(found, { credentials, parameters: { ...found.parameters, agentUrl } });
    }
    const { id } = await n8n.save(calling);
    const { executionId } = await n8n.api(`workflows/${id}/run`, {
      triggerToStartFrom: { name: calling.nodes[0].name },
    });
    const { status, values } = await n8n.ended(executionId);
    assert.equal(status, 'success');
    assert.ok(values.includes('4 words'));
  });
});

describe('a question in n8n', () => {
  const question = () => ours('a2aAsk', { text: 'Sure?' }, { webhookId: randomUUID() });

  it('a cancel ends the execution, and no later node runs', async () => {
    const url = await host.serveShop(BEARER);
    await rpc(url, 'CancelTask', { id: (await send(url, 'mugs')).id });
    const { status, values } = await n8n.ended(await newestExecution(agents.get(url)));
    assert.equal(status, 'success');
    assert.deepEqual(Object.keys(values[values[values[0].resultData].runData]).slice(2), []);
  });

  it('an answer to a stopped execution fails the task', async () => {
    const url = await host.serveShop(BEARER);
    const { id } = await send(url, 'mugs');
    const execution = await newestExecution(agents.get(url));
    assert.equal((await n8n.ended(execution)).status, 'waiting');
    await n8n.api(`executions/${execution}/stop`, {});
    const task = await send(url, 'blue', id);
    assert.equal(task.status.state, 'TASK_STATE_FAILED');
    assert.match(textOf(task), /stopped or deleted/);
  });

  it('an error after the answer fails the task', async () => {
    const url = await publishAgent({}, BEARER, [question(), stock('Stop', 'stopAndError', 1, { errorMessage: 'no' })]);
    assert.match(textOf(await send(url, 'yes', (await send(url, 'go')).id)), /workflow failed/);
  });

  it('a loop asks until it likes the answer', async () => {
    const check = stock('Check', 'switch', 3.2, {
      mode: 'expression',
      numberOutputs: 2,
      output: '={{ $json.a2a.text === "yes" ? 0 : 1 }}',
    });
    const outputs = ['a2aRespond', 'a2aAsk'].map((name) => [{ node: name, type: 'main', index: 0 }]);
    const after = [question(), check, ours('a2aRespond', { text: 'done' })];
    const url = await publishAgent({}, BEARER, after, { Check: { main: outputs } });
    const { id } = await send(url, 'yes');
    for (const answer of ['no', 'maybe']) assert.equal(textOf(await send(url, answer, id)), 'Sure?');
    assert.equal(textOf(await send(url, 'yes', id)), 'done');
  });

  it('an answer brings its files', async () => {
    const url = await publishAgent({}, BEARER, [question(), ours('a2aRespond', { options: { binaryFields: 'data' } })]);
    const file = { bytes: Buffer.from([0, 255]), fileName: 'signed.pdf', mimeType: 'application/pdf' };
    const parameters = { taskId: (await send(url, 'go')).id, options: { binaryFields: 'data' } };
    const [{ files }] = await host.call(parameters, { credential: { ...BEARER, baseUrl: url }, file });
    assert.deepEqual(files, { data: file });
  });

  it('the node refuses to wait where there is no caller', async () => {
    await assert.rejects(execute([question()], {}), /no caller to ask/);
  });

  it('the node refuses to wait after the caller has its result', async () => {
    const url = await publishAgent({}, BEARER, [ours('a2aRespond', { text: 'done' }), question()]);
    assert.equal(textOf(await send(url, 'go')), 'done');
    const { status, values } = await n8n.ended(await newestExecution(agents.get(url)));
    assert.equal(status, 'error');
    assert.match(values.join(), /Put this node before Respond to A2A/);
  });

  /** Answers a workflow's first question, and hangs up while it works. It asks again once `release` is called. */
  async function answerAndHangUp() {
    const { promise: held, resolve: hold } = Promise.withResolvers();
    const work = stock('Work', 'httpRequest', 4.2, { url: (await listen((_, response) => hold(response))).url });
    const again = { ...ours('a2aAsk', { text: 'Really?' }, { webhookId: randomUUID() }), name: 'Again' };
    const after = [question(), work, again, ours('a2aRespond', { text: 'done' })];
    const url = await publishAgent({ requireAuthentication: false }, undefined, after);
    const { id } = await send(url, 'go');
    await (await post(url, 'SendStreamingMessage', said('yes', { taskId: id }))).body.cancel();
    const response = await held;
    return { url, id, release: () => response.end() };
  }

  it('a caller who was cut off finds the task at work, and then its next question', async () => {
    const { url, id, release } = await answerAndHangUp();
    const state = async () => (await rpc(url, 'GetTask', { id })).result.status.state;
    assert.equal(await state(), 'TASK_STATE_WORKING');
    assert.equal((await rpc(url, 'SendMessage', said('no', { taskId: id }))).error.code, -32004);
    assert.equal((await rpc(url, 'CancelTask', { id })).error.code, -32002);
    release();
    await until('the next question', async () => (await state()) === 'TASK_STATE_INPUT_REQUIRED');
    assert.equal(textOf(await send(url, 'yes', id)), 'done');
  });

  it("a hub's inbox has the question, and answers it", async () => {
    const upstream = ['--upstream', `shop=${await host.serveShop(BEARER)}`];
    const hub = await serveA2ax(['serve', ...upstream, '--no-auth'], { A2AX_UPSTREAM_TOKENS: `shop=${BEARER.token}` });
    const url = `${hub}/agents/shop/`;
    await answers(`${url}.well-known/agent-card.json`);
    const [{ json: asked }] = await host.call({ agentUrl: url, text: 'mugs' });
    const a2ax = (...words) => run(A2AX, ['approvals', ...words, '-u', hub], { env: { A2AX_HOME: folder() } });
    const [{ id, question: words }] = JSON.parse((await a2ax('list')).stdout);
    assert.equal(words, 'Which colour?');
    assert.equal((await a2ax('approve', id, 'blue')).code, 0);
    await until('the next question', async () => (await a2ax('list')).stdout.includes('How many in blue?'));
    const [{ json: done }] = await host.call({ agentUrl: url, text: '2', taskId: asked.taskId });
    assert.equal(done.text, 'Ordered 2 blue mugs');
  });

  it('a question outlasts a crash of n8n, and a task that was at work does not', async () => {
    const working = await answerAndHangUp();
    const url = await host.serveShop(BEARER);
    const { id } = await send(url, 'mugs');
    assert.equal((await n8n.ended(await newestExecution(agents.get(url)))).status, 'waiting');
    await n8n.restart();
    for (const agent of [url, working.url]) {
      const hasCard = async () => (await (await fetch(agent)).json()).skills;
      await until('the card', () => hasCard().catch(() => false));
    }
    // As if the minute had passed for which a claim lasts.
    for (const claim of globSync(`${n8n.home}/.n8n/a2a-questions/*/claim-*`)) utimesSync(claim, 0, 0);
    assert.equal((await rpc(working.url, 'GetTask', { id: working.id })).error.code, -32001);
    assert.equal(textOf(await send(url, 'blue', id)), 'How many in blue?');
    assert.equal(textOf(await send(url, '2', id)), 'Ordered 2 blue mugs');
  });
});
