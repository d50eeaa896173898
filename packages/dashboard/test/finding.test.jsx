import assert from 'node:assert/strict';
import { test } from 'node:test';
import { itemsOf } from '../src/activity/items';
import { busyTime, lanesOf, waitingTime } from '../src/activity/time';
import { ceiling, linePath } from '../src/figures/scale';
import { when } from '../src/format';
import { fieldValue, instant, namedPeriods, nameOf } from '../src/search/period';
import { NOTHING_SEEN, withEarlier, withNewest } from '../src/thread/seen';

process.env.TZ = 'Europe/Lisbon';

const at = (seconds) => (seconds === null ? null : new Date(seconds * 1000).toISOString());
const period = (kind, start, end) => ({ kind, start: at(start), end: at(end) });
const call = (name, start, end, order) => ({ name, start: at(start), end: at(end), order });

test("yesterday is the user's own, also when the clocks changed, and its link names other days tomorrow", () => {
  const monday = new Date('2026-03-30T10:00:00Z');
  const yesterday = namedPeriods(monday).get('Yesterday');
  assert.deepEqual(yesterday, { since: '2026-03-29T00:00:00.000Z', until: '2026-03-29T23:00:00.000Z' });
  assert.equal(nameOf(yesterday, monday), 'Yesterday');
  assert.equal(nameOf(yesterday, new Date('2026-03-31T10:00:00Z')), undefined);
  assert.equal(fieldValue(yesterday.until), '2026-03-30T00:00');
  assert.equal(instant('2026-03-30T00:00'), yesterday.until);
  assert.match(when('2026-03-29T22:59:00Z', monday.getTime()), /^yesterday /);
  assert.match(when('2026-03-29T23:00:00Z', monday.getTime()), /^today /);
  for (const wrong of [null, '', 'soon', '+275760-01-01']) assert.equal(instant(wrong), undefined);
});

test('calls that overlap count once, and a wait for a person is no part of the time taken', () => {
  const activity = {
    periods: [period('queue', 0, 2), period('run', 2, 10), period('wait', 10, 70), period('run', 70, null)],
    toolCalls: [call('fetch', 3, 6), call('fetch', 4, 8), call('unanswered', 9, null)],
  };
  assert.deepEqual(
    lanesOf(activity, 75_000).map(({ name, total }) => [name, total]),
    [
      ['In the queue', 2000],
      ['Working', 13_000],
      ['fetch', 5000],
      ['Waiting for a person', 60_000],
    ],
  );
  assert.equal(busyTime(activity), undefined);
  assert.equal(busyTime(activity, 71_000), 11_000);
  assert.equal(busyTime(activity, 4000), 4000);
  assert.equal(waitingTime(activity), 60_000);
});

test("thoughts and tool calls are gathered after each of the user's messages, and leave the answer", () => {
  const text = { kind: 'text', text: 'words' };
  const thought = { kind: 'thought', text: 'hm' };
  const messages = [
    { order: 1, fromUser: true, parts: [text] },
    { order: 2, parts: [thought] },
    { order: 3, parts: [{ kind: 'data', json: '{}', tool: true }, text] },
    { order: 5, fromUser: true, parts: [text] },
  ];
  const artifacts = [{ id: 'a', order: 6, parts: [thought, text] }];
  const items = itemsOf({ messages, artifacts, activity: { toolCalls: [call('fetch', 0, 1, 3)] } });
  assert.deepEqual(
    items.map(({ kind, steps, message, artifact }) => [kind, steps?.length ?? (message ?? artifact).parts]),
    [
      ['message', [text]],
      ['work', 2],
      ['message', [text]],
      ['message', [text]],
      ['work', 1],
      ['artifact', [text]],
    ],
  );
});

test('a chart has a round top, and draws no line across a time without tasks', () => {
  assert.deepEqual([0, 1, 5, 10, 81, 1200].map(ceiling), [1, 1, 6, 10, 100, 2000]);
  assert.deepEqual(linePath([10, 20, null, 0]), { line: 'M0.5 90.0L1.5 80.0M3.5 100.0', dots: 'M3.5 100.0h0' });
});

test('a thread keeps the turns that its newest page has left, and never shows a gap', () => {
  const page = (ids, older, state) => ({ turns: [...ids].map((id) => ({ id, state })), omitted: [], older });
  const shown = ({ turns, older }) => [turns.map(({ id, state = '' }) => id + state).join(' '), older];
  let seen = withNewest(NOTHING_SEEN, page('cd', 'before c'));
  seen = withNewest(seen, page('de', 'before d', '!'));
  assert.deepEqual(shown(seen), ['c d! e!', 'before c']);
  seen = withEarlier(seen, page('ab', null));
  assert.deepEqual(shown(seen), ['a b c d! e!', null]);
  assert.deepEqual(shown(withNewest(seen, page('gh', 'before g'))), ['g h', 'before g']);
  assert.deepEqual(shown(withNewest(seen, page('e', null))), ['e', null], 'retention has removed the rest');
});
