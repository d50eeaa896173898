import assert from 'node:assert/strict';
import { test } from 'node:test';
import { standIn } from './stand-in.js';

test('an empty answer is refused, and approves nothing', async () => {
  await assert.rejects(standIn().hub.approve('t.1', []), /the answer is empty/);
});
