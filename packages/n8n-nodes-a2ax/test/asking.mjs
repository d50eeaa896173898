// The trigger's questions. `host.serveShop` gives the URL of `examples/ask-the-caller.json`, which asks twice.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { before, describe, it } from 'node:test';
import { A2AX, folder, run } from '../../../e2e/hosts/support.mjs';
import { BEARER, post } from './serving.mjs';

const authorized = { authorization: `Bearer ${BEARER.token}` };
export const rpc = async (url, method, params) => (await post(url, method, params, authorized)).json();
export const said = (text, ids) => ({
  message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...ids },
});
export const send = async (url, text, taskId) => (await rpc(url, 'SendMessage', said(text, { taskId }))).result.task;
export const textOf = ({ status, artifacts }) => (artifacts?.[0] ?? status.message).parts[0].text;

export function askingCases(host) {
  describe('a workflow that asks', () => {
    let url;
    before(async () => {
      url = await host.serveShop(BEARER);
    });

    for (const operation of ['send', 'stream']) {
      it(`goes on with each answer of the client node, by ${operation}`, async () => {
        const credential = { ...BEARER, baseUrl: url };
        const say = async (text, { taskId } = {}) =>
          (await host.call({ operation, text, taskId }, { credential }))[0].json;
        const first = await say('mugs');
        assert.deepEqual([first.state, first.text], ['input-required', 'Which colour?']);
        const second = await say('blue', first);
        assert.deepEqual([second.state, second.text], ['input-required', 'How many in blue?']);
        const last = await say('2', second);
        assert.deepEqual([last.state, last.text], ['completed', 'Ordered 2 blue mugs']);
        assert.deepEqual([last.taskId, last.contextId], [first.taskId, first.contextId]);
      });
    }

    for (const version of ['1.0', '0.3']) {
      it(`is answered by the a2ax command in ${version}`, async () => {
        const flags = ['-u', url, '--bearer', BEARER.token, '--a2a-version', version, '-o', 'text'];
        const env = { A2AX_HOME: folder() };
        const a2ax = (...words) => run(A2AX, [...words, ...flags], { env });
        assert.match((await a2ax('send', 'cups')).stderr, /Which colour\?/);
        assert.match((await a2ax('task', 'reply', 'last', 'red')).stderr, /How many in red\?/);
        assert.equal((await a2ax('task', 'reply', 'last', '3')).stdout, 'Ordered 3 red cups\n');
      });
    }

    it('keeps the questions of callers who come at once apart', async () => {
      const order = async (n) => {
        const { id } = await send(url, `thing${n}`);
        await send(url, `colour${n}`, id);
        assert.equal(textOf(await send(url, `${n}`, id)), `Ordered ${n} colour${n} thing${n}`);
      };
      await Promise.all([1, 2, 3, 4, 5].map(order));
    });

    it('shows an open question, and nothing of the way to its execution', async () => {
      const asked = await send(url, 'mugs');
      assert.deepEqual((await rpc(url, 'GetTask', { id: asked.id })).result, asked);
      assert.doesNotMatch(JSON.stringify(asked), /signature|waiting/);
    });

    it('takes an answer that is sent twice for one', async () => {
      const { id } = await send(url, 'mugs');
      const answer = said('blue', { taskId: id });
      for (const time of ['first', 'second']) {
        assert.equal(textOf((await rpc(url, 'SendMessage', answer)).result.task), 'How many in blue?', time);
      }
    });

    it('takes one of two last answers, and then forgets the task', async () => {
      const { id } = await send(url, 'mugs');
      await send(url, 'blue', id);
      const replies = await Promise.all(['1', '2'].map((n) => rpc(url, 'SendMessage', said(n, { taskId: id }))));
      const outcomes = replies.map(({ result, error }) => error?.code ?? result.task.status.state);
      // The other finds the question taken, or the task over.
      assert.match(outcomes.sort().join(), /^-3200[14],TASK_STATE_COMPLETED$/);
      assert.equal((await rpc(url, 'GetTask', { id })).error.code, -32001);
    });

    it('refuses a late answer that names its question', async () => {
      const { id, status } = await send(url, 'mugs');
      const naming = { taskId: id, metadata: { 'urn:a2ax:pause': `${Date.parse(status.timestamp)}000` } };
      assert.equal(textOf((await rpc(url, 'SendMessage', said('blue', naming))).result.task), 'How many in blue?');
      assert.match((await rpc(url, 'SendMessage', said('red', naming))).error.message, /has been answered/);
      assert.equal(textOf(await send(url, '2', id)), 'Ordered 2 blue mugs');
    });

    it('takes no answer without the token, at another trigger or from another context', async () => {
      const { id } = await send(url, 'mugs');
      assert.equal((await post(url, 'SendMessage', said('red', { taskId: id }))).status, 401);
      const other = await host.serveShop(BEARER);
      assert.equal((await rpc(other, 'SendMessage', said('red', { taskId: id }))).error.code, -32001);
      assert.equal((await rpc(url, 'SendMessage', said('red', { taskId: id, contextId: 'x' }))).error.code, -32602);
      assert.equal(textOf(await send(url, 'blue', id)), 'How many in blue?');
    });

    it('can be canceled at a question', async () => {
      const { id } = await send(url, 'mugs');
      assert.equal((await rpc(url, 'CancelTask', { id })).result.status.state, 'TASK_STATE_CANCELED');
      assert.equal((await rpc(url, 'SendMessage', said('blue', { taskId: id }))).error.code, -32001);
    });
  });
}
