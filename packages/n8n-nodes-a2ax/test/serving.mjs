// The trigger, called by real clients. `host.serve` gives the URL of a workflow that does this with a message:
//
//   fail     throws                  reject   responds with a rejection
//   silent   ends without a result   other    responds with the text in capitals, `json.a2a` as data, and any file
import assert from 'node:assert/strict';
import { before, describe, it } from 'node:test';
import { PEERS, run } from '../../../e2e/hosts/support.mjs';

export const BEARER = { method: 'bearer', token: 'let-me-in' };

const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'hi' }] };
export const post = (url, method, params, headers) =>
  fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify({ jsonrpc: '2.0', id: 7, method, params }),
  });

export function servingCases(host) {
  describe('the trigger', () => {
    const authorized = { authorization: `Bearer ${BEARER.token}` };
    const skill = {
      id: 'shout',
      name: 'Shout',
      description: 'Capitals',
      tags: 'text, loud',
      examples: 'hello, you\r\nbye',
    };
    let url;
    before(async () => {
      url = await host.serve(
        { agentName: 'Shouter', agentDescription: 'Loud', agentVersion: '2.1.0', skills: { skill: [skill] } },
        BEARER,
      );
    });
    const rpc = async (method, params, headers) =>
      (await post(url, method, params, { ...authorized, ...headers })).json();

    it('serves one card at three addresses', async () => {
      for (const below of ['', '/.well-known/agent-card.json', '/.well-known/agent.json']) {
        const card = await (await fetch(url + below)).json();
        assert.deepEqual([card.name, card.description, card.version, card.url], ['Shouter', 'Loud', '2.1.0', url]);
        assert.deepEqual(card.skills, [{ ...skill, tags: ['text', 'loud'], examples: ['hello, you', 'bye'] }]);
        assert.deepEqual(card.capabilities, { streaming: true, pushNotifications: false });
        assert.deepEqual(card.security, [{ bearer: [] }]);
      }
    });

    for (const client of ['py03', 'js10', 'py10', 'js03']) {
      for (const flags of [[], ['--stream']]) {
        it(`gives ${[client, ...flags].join(' ')} the result, the failure, and 401 without a token`, async () => {
          const call = async (...words) =>
            JSON.parse((await run(PEERS, ['client', client, `${url}/`, ...flags, ...words])).stdout);
          const token = ['--token', BEARER.token];
          const [result, failure, refusal] = await Promise.all([
            call(...token, 'grüß dich'),
            call(...token, 'fail'),
            call('hello'),
          ]);
          assert.deepEqual(result, { state: 'completed', text: 'GRÜSS DICH' });
          assert.deepEqual(failure, { state: 'failed', text: 'The workflow failed. Its execution in n8n shows why.' });
          assert.equal(refusal.state, 'error');
          assert.match(refusal.text, /401/);
        });
      }
    }

    it('hands the workflow the message, and waits even if asked not to', async () => {
      const parts = [{ text: 'a' }, { data: { raw: 1 } }, { text: 'b' }];
      const params = { message: { ...message, contextId: 'talk', parts }, configuration: { returnImmediately: true } };
      const { id, result } = await rpc('SendMessage', params, {
        'content-type': 'application/a2a+json',
        'a2a-version': '1.0',
      });
      const [{ text }, { data: a2a }] = result.task.artifacts[0].parts;
      assert.deepEqual([id, result.task.status.state, text], [7, 'TASK_STATE_COMPLETED', 'A\nB']);
      assert.deepEqual([a2a.taskId, a2a.task.id, a2a.contextId], [result.task.id, result.task.id, 'talk']);
      assert.deepEqual([a2a.message, a2a.data], [params.message, [{ raw: 1 }]]);
    });

    it('carries a file from the client node to the workflow and back', async () => {
      const file = { bytes: Buffer.from([0, 255, 13, 10]), fileName: 'photo.png', mimeType: 'image/png' };
      const parameters = {
        operation: 'stream',
        agentUrl: url,
        text: 'see',
        options: { binaryFields: 'data', data: '{"n": 1}' },
      };
      const [{ files, json }] = await host.call(parameters, { credential: { ...BEARER, baseUrl: url }, file });
      assert.deepEqual(files, { data: file });
      assert.deepEqual(json.data[0].data, [{ n: 1 }]);
    });

    it('never completes a task that the workflow did not', async () => {
      for (const [text, state, reason] of [
        ['silent', 'TASK_STATE_FAILED', /before it reached Respond to A2A/],
        ['reject', 'TASK_STATE_REJECTED', /REJECT/],
      ]) {
        const { task } = (await rpc('SendMessage', { message: { ...message, parts: [{ text }] } })).result;
        assert.deepEqual([task.status.state, task.artifacts], [state, undefined]);
        assert.match(task.status.message.parts[0].text, reason);
      }
    });

    it('refuses what it does not do, with the right code', async () => {
      const push = { taskPushNotificationConfig: { url } };
      for (const [method, params, code, headers] of [
        ['GetTask', { id: 't' }, -32001],
        ['tasks/cancel', { id: 't' }, -32001],
        ['SubscribeToTask', { id: 't' }, -32001],
        ['ListTasks', {}, -32004],
        ['SendMessage', { message, configuration: push }, -32003],
        ['SendStreamingMessage', { message: { ...message, taskId: 't' } }, -32001],
        ['SendStreamingMessage', { message: { ...message, parts: [] } }, -32602],
        ['message/stream', {}, -32602],
        ['SendMessage', { message }, -32009, { 'a2a-version': '2.0' }],
        ['Dance', {}, -32601],
      ]) {
        assert.equal((await rpc(method, params, headers)).error?.code, code, method);
      }
    });

    it('admits only the right token or key', async () => {
      const keyed = await host.serve({}, { method: 'apiKey', apiKey: 'key', headerName: 'X-Mine' });
      for (const [to, headers, status] of [
        [url, { authorization: 'bearer let-me-in' }, 200],
        [url, { authorization: 'Bearer let-me-i' }, 401],
        [url, { authorization: 'let-me-in' }, 401],
        [keyed, { 'x-mine': 'key' }, 200],
        [keyed, { 'x-api-key': 'key' }, 401],
      ]) {
        assert.equal((await post(to, 'SendMessage', { message }, headers)).status, status, JSON.stringify(headers));
      }
    });

    it('stays closed with a credential that holds no secret', async () => {
      for (const credential of [{ method: 'none' }, { method: 'bearer', token: ' ' }]) {
        const response = await post(
          await host.serve({}, credential),
          'SendMessage',
          { message },
          { authorization: 'Bearer ' },
        );
        assert.equal(response.status, 500);
      }
    });

    it('can be opened, and can advertise another URL', async () => {
      const open = await host.serve({ requireAuthentication: false, publicUrl: 'https://agents.example/shout' });
      const card = await (await fetch(open)).json();
      assert.deepEqual(
        [card.supportedInterfaces[0].url, card.securitySchemes],
        ['https://agents.example/shout', undefined],
      );
      const { result } = await (await post(open, 'SendMessage', { message })).json();
      assert.equal(result.task.artifacts[0].parts[0].text, 'HI');
    });
  });
}
