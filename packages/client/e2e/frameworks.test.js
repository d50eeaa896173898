// The package against agents in real frameworks, on the scripted model of e2e/frameworks/README.md.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client, Fleet, read } from '@a2ax/client';
import { HUNG, startFramework, startModel } from './servers.js';

const PATHS = {
  'adk-stream': '',
  langgraph: '/a2a/fe096781-5601-53d2-b2f6-0d3403f7e9ca',
  'strands-stream': '',
  agno: '/a2a/agents/agno',
};

test('frameworks', { timeout: 4 * HUNG }, async (t) => {
  const model = await startModel(t);
  const runs = async (target) => (await (await fetch(`${model}/deploys/${target}`, { method: 'POST' })).json()).runs;

  for (const [name, path] of Object.entries(PATHS)) {
    await t.test(name, async (t) => {
      const url = await startFramework(t, name, path, model);
      const fleet = await Fleet.create({ agents: { a: url } });
      t.after(() => fleet.close());

      await t.test('its answer is whole, and without its thoughts', async () => {
        assert.equal(await (await fleet.send('a', 'echo one two three')).answer(), 'one two three');
        assert.equal((await read(await (await fleet.send('a', 'think')).result())).answer, 'the answer');
      });

      // Agno takes no approval over A2A.
      if (name === 'agno') return;

      for (const [action, answer, count] of [
        ['approve', /^deployed/, 1],
        ['deny', /^the tool did not run/, 0],
      ]) {
        await t.test(`a person can ${action} its tool call`, async () => {
          const target = `prod-${name}-${action}`;
          const handle = await fleet.send('a', `confirm ${target}`);
          await handle.settled();
          const { id, asked } = handle.approval;
          assert.deepEqual([asked.calls[0].name, await runs(target)], ['deploy', 0]);
          assert.match(asked.calls[0].arguments, new RegExp(target));
          await fleet.approvals.decide(id, { action });
          assert.match(await handle.answer(), answer);
          assert.equal(await runs(target), count);
        });
      }

      for (const streaming of [true, false]) {
        await t.test(
          `a client that never saw the task can approve its tool call, streaming: ${streaming}`,
          async () => {
            const target = `prod-${name}-elsewhere-${streaming}`;
            const { task, reading } = await fleet.client('a').send(`confirm ${target}`, { streaming });
            const other = await Client.create({ url });
            const { message } = await other.resolve(task.id, { action: 'approve' }, { question: reading.question });
            assert.match((await other.send(message)).reading.answer, /^deployed/);
            assert.equal(await runs(target), 1);
          },
        );
      }
    });
  }
});
