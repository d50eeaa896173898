// The client node against agents in real frameworks, on the scripted model of e2e/frameworks.
import assert from 'node:assert/strict';
import { before, describe, it } from 'node:test';
import { framework } from '../../../e2e/hosts/support.mjs';
import { decide } from './deciding.mjs';

const PATHS = {
  adk: '',
  strands: '',
  langgraph: '/a2a/fe096781-5601-53d2-b2f6-0d3403f7e9ca',
  agno: '/a2a/agents/agno',
};

export function frameworkCases(host) {
  for (const [name, path] of Object.entries(PATHS)) {
    describe(`the client node and ${name}`, () => {
      let url, modelUrl;
      before(async () => ({ url, modelUrl } = await framework(name, path)));
      const call = async (operation, parameters) =>
        (await host.call({ agentUrl: url, operation, ...parameters }))[0].json;
      // Strands ends each answer with a line break.
      const answer = async (...words) => (await call(...words)).text.trimEnd();
      const deploys = async (target) =>
        (await (await fetch(`${modelUrl}/deploys/${target}`, { method: 'POST' })).json()).runs;

      for (const operation of ['send', 'stream']) {
        it(`gets the whole answer by ${operation}, without the model's thoughts`, async () => {
          assert.equal(await answer(operation, { text: 'echo do not deploy' }), 'do not deploy');
          assert.equal(await answer(operation, { text: 'think' }), 'the answer');
        });
      }

      it('goes on with a conversation, and reads its task again', async () => {
        const { contextId, taskId } = await call('send', { text: 'echo Lisbon' });
        assert.equal(await answer('getTask', { taskId, contextId }), 'Lisbon');
        assert.match((await call('send', { text: 'recall', contextId })).text, /Lisbon/);
      });

      // Agno takes no approval over A2A.
      if (name === 'agno') return;

      for (const [operation, decision, text, runs] of [
        ['send', 'approve', /^deployed/, 1],
        ['stream', 'approve', /^deployed/, 1],
        ['send', 'deny', /^the tool did not run/, 0],
      ]) {
        it(`shows a tool call by ${operation}, which runs ${runs} times after ${decision}`, async () => {
          const target = `prod-${name}-${operation}-${decision}`;
          const asked = await call(operation, { text: `confirm ${target}` });
          assert.deepEqual([asked.state, asked.question.calls.length], ['input-required', 1]);
          assert.match(asked.text, new RegExp(target));
          const done = await decide(host, url, asked, { decision });
          assert.match(done.text ?? done.error, text);
          assert.equal(await deploys(target), runs);
        });
      }

      if (name !== 'langgraph') return;

      it('runs a tool with changed arguments', async () => {
        const asked = await call('send', { text: 'confirm prod-asked' });
        await decide(host, url, asked, { decision: 'approve', arguments: '{"target": "prod-changed"}' });
        assert.deepEqual([await deploys('prod-asked'), await deploys('prod-changed')], [0, 1]);
      });
    });
  }
}
