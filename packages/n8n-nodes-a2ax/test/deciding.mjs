// Answer Question, against a program that `a2ax serve` runs and against the SDKs' agents.
import assert from 'node:assert/strict';
import { before, describe, it } from 'node:test';
import { peer, serveA2ax } from '../../../e2e/hosts/support.mjs';

const CALLS = ['eu', 'us'].map((region) => ({ name: 'deploy', arguments: { region } }));
/** Asks its first argument, and then gives back the line with which it was resumed. */
const PROGRAM = `read -r line
  case "$line" in *'"state":null'*) printf '%s\\n' "$0";; *) printf '{"data": %s}\\n' "$line";; esac`;

/** The node with the question in the place where the editor's default puts it. */
export async function decide(host, agentUrl, asked, parameters) {
  const answer = { operation: 'answer', agentUrl, question: '={{ $json.question }}', ...parameters };
  return (await host.call(answer, { items: [{ question: asked.question }], continueOnFail: true }))[0].json;
}

export function decidingCases(host) {
  const send = async (agentUrl, text) => (await host.call({ operation: 'send', agentUrl, text }))[0].json;

  describe('a question about tool calls', () => {
    let url;
    before(async () => {
      const question = JSON.stringify({ ask: 'Ready.', confirm: CALLS, accepts: { edits: true }, state: 1 });
      url = await serveA2ax([
        'serve',
        '--json-lines',
        '--store=memory',
        '--no-auth',
        '--',
        'sh',
        '-c',
        PROGRAM,
        question,
      ]);
    });
    const decided = async (parameters) =>
      (await decide(host, url, await send(url, 'ship'), parameters)).data[0].decision;

    it('shows each call with its arguments', async () => {
      const { state, text, question } = await send(url, 'ship');
      assert.equal(state, 'input-required');
      assert.match(text, /Run deploy with {"region":"eu"}\?\nRun deploy with {"region":"us"}\?/);
      assert.deepEqual(
        question.calls,
        CALLS.map((call, at) => ({ id: `${at + 1}`, ...call })),
      );
      assert.deepEqual(question.abilities, { approve: true, decline: true, edit: true });
    });

    it('is approved, changed or denied', async () => {
      assert.deepEqual(await decided({ decision: 'approve' }), { kind: 'approved', arguments: {} });
      const changed = await decided({ decision: 'approve', arguments: '[{"region": "eu"}, {"region": "ap"}]' });
      assert.deepEqual(changed, { kind: 'approved', arguments: { 2: { region: 'ap' } } });
      assert.deepEqual(await decided({ decision: 'deny', reason: 'Friday' }), { kind: 'denied', reason: 'Friday' });
    });

    it('stays open after a decision that is unclear, and takes only one that is clear', async () => {
      const asked = await send(url, 'ship');
      for (const [parameters, message] of [
        [{ decision: 'answer', text: 'maybe' }, /takes no other answer/],
        [{ decision: 'answer', text: '' }, /answer is empty/],
        [{ decision: 'approve', arguments: '{"region": "ap"}' }, /one object for each/],
        [{ decision: 'approve', arguments: '={{ $json.missing }}' }, /one object for each/],
        [{ decision: 'approve', arguments: '[1, 2]' }, /not a JSON object/],
        [{ decision: '={{ $json.missing }}' }, /must be approve, deny or answer/],
        [{ decision: 'approve', question: '={{ $json.missing }}' }, /holds no question/],
      ]) {
        assert.match(String((await decide(host, url, asked, parameters)).error), message);
      }
      const stored = { question: JSON.stringify(asked.question) };
      assert.equal((await decide(host, url, stored, { decision: 'approve' })).state, 'completed');
      assert.match(
        (await decide(host, url, asked, { decision: 'deny' })).error,
        /not (open|paused)|no longer|completed/,
      );
    });
  });

  describe('a question in words', () => {
    for (const name of ['py10', 'js03']) {
      it(`of ${name} is answered, or denied by a cancel`, async () => {
        const url = await peer(name);
        const after = async (parameters) => decide(host, url, await send(url, 'ask'), parameters);
        assert.equal((await after({ decision: 'answer', text: 'blue' })).text, 'got blue');
        assert.equal((await after({ decision: 'approve' })).text, 'got yes');
        assert.equal((await after({ decision: 'deny' })).state, 'canceled');
      });
    }

    it('takes no answer that was meant for the one before it', async () => {
      const url = await host.serveShop();
      const colour = await send(url, 'mugs');
      const count = await decide(host, url, colour, { decision: 'answer', text: 'blue' });
      assert.match((await decide(host, url, colour, { decision: 'answer', text: 'red' })).error, /not open/);
      assert.equal((await decide(host, url, count, { decision: 'answer', text: '2' })).text, 'Ordered 2 blue mugs');
    });
  });
}
