// Workflows saved with a released version still give what they gave then.
//
// `saved/VERSION.jsonl` has a workflow on each line: its agent, and each A2A node's parameters with the item that this
// version put out. Each node gets the item of the one before it. Never edit these files.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import { peer } from '../../../e2e/hosts/support.mjs';

/** An item without what differs from run to run. */
function comparable({ json, files = {} }) {
  const named = Object.entries(files).map(([field, file]) => [
    field,
    { ...file, bytes: file.bytes.toString('base64') },
  ]);
  const text = JSON.stringify({ json, files: Object.fromEntries(named) })
    .replaceAll(/[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}/g, 'ID')
    .replaceAll(/\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)?/g, 'TIME')
    .replaceAll(/127\.0\.0\.1:\d+/g, 'HOST');
  return JSON.parse(text);
}

/** Later versions add the question, and the history to a streamed task whose agent did not repeat it. */
function withoutAdditions(item, then) {
  delete item.json.question;
  if (then.events && then.task && !then.task.history) delete item.json.task.history;
  return item;
}

/** 0.1.0 gave the question of a canceled task as if it were the reason. */
function corrected(item) {
  const { state, task } = item.json;
  return state === 'canceled' && !task.status.message ? { ...item, json: { ...item.json, text: '' } } : item;
}

export function savedCases(host) {
  describe('a workflow saved with 0.1.0', () => {
    const lines = readFileSync(new URL('saved/0.1.0.jsonl', import.meta.url), 'utf8')
      .trim()
      .split('\n');
    for (const { name, agent, nodes } of lines.map((line) => JSON.parse(line))) {
      it(`${name}, with ${agent}`, async () => {
        const credential = { method: 'bearer', token: 'saved', baseUrl: await peer(agent) };
        let input = {};
        for (const { parameters, item } of nodes) {
          const [output] = await host.call(parameters, { credential, items: [input], continueOnFail: true });
          assert.deepEqual(withoutAdditions(comparable(output), item.json), corrected(item));
          input = output.json;
        }
      });
    }
  });
}
