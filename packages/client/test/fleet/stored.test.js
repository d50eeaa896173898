import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Fleet } from '@a2ax/client';
import { memoryStorage } from './support.js';

const sample = new URL('../../../../crates/cli/tests/stored/0.2.0/page-ledger.json', import.meta.url);

test('what version 0.2.0 kept over a reload has its tasks, its tool call and its audit', async (t) => {
  const storage = { ...memoryStorage(), text: readFileSync(sample, 'utf8') };
  const offline = () => Promise.reject(new TypeError('offline'));
  const fleet = await Fleet.create({ agents: { helper: 'http://127.0.0.1' }, fetch: offline, storage });
  t.after(() => fleet.close());

  const states = (await fleet.tasks()).map(({ state }) => state);
  assert.deepEqual(states.sort(), ['TASK_STATE_COMPLETED', 'TASK_STATE_INPUT_REQUIRED']);
  const [{ asked }] = await fleet.approvals.list();
  assert.equal(asked.calls[0].name, 'deploy');
  const [{ outcome, by }] = await fleet.approvals.audit();
  assert.deepEqual([outcome, by], ['approved', 'ana']);
});
