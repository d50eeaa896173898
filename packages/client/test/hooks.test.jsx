/* global WANTED_REACT */
import './dom.js';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { act, StrictMode, version } from 'react';
import { createRoot } from 'react-dom/client';
import * as hooks from '../src/react/index.js';
import { append, settle, standIn, task } from './stand-in.js';

const REF = { agent: 'a', taskId: 't' };
const AGENTS = [{ id: 'a', card: { name: 'A' }, status: { state: 'ready' } }];
const VALUES = {
  task: task('WORKING', 'one'),
  agents: AGENTS,
  approvals: { pending: [{ id: 'p', agent: 'a', need: 'input-required', question: 'Sure?' }] },
  audit: { entries: [{ id: 1 }] },
};

const step = (action) => act(async () => void (await action(), await settle()));
const open = (feed) => feed.snapshot(...feed.topics.map(({ kind }) => VALUES[kind]));

async function mount(t, hub, children) {
  const element = document.createElement('div');
  const root = createRoot(element);
  await step(() => root.render(<hooks.HubProvider hub={hub}>{children}</hooks.HubProvider>));
  t.after(() => step(() => root.unmount()));
  return element;
}

function Probe({ use, renders }) {
  renders.push(use());
}

test('runs on the React that was asked for', () => assert.equal(parseInt(version), WANTED_REACT));

test('each hook renders only when its own part changes, and an equal snapshot renders nothing', async (t) => {
  const { hub, next } = standIn();
  const uses = {
    task: () => hooks.useTask({ ...REF }),
    status: () => hooks.useTaskStatus(REF),
    artifacts: () => hooks.useTaskArtifacts(REF),
    card: () => hooks.useAgentCard('a'),
    peer: () => hooks.usePeerStatus('a'),
    pending: () => hooks.usePendingInput(),
    audit: () => hooks.useAuditLog(),
    nothing: () => hooks.useTask(undefined),
  };
  const renders = Object.fromEntries(Object.keys(uses).map((name) => [name, []]));
  const rendered = () => Object.keys(uses).filter((name) => renders[name].splice(0).length);
  await mount(
    t,
    hub,
    Object.keys(uses).map((name) => <Probe key={name} use={uses[name]} renders={renders[name]} />),
  );
  const feed = await next();
  await step(() => open(feed));
  assert.deepEqual(
    [renders.status, renders.card, renders.audit, renders.nothing, renders.pending[1].pending],
    [
      [undefined, 'TASK_STATE_WORKING'],
      [undefined, { name: 'A' }],
      [[], [{ id: 1 }]],
      [undefined],
      VALUES.approvals.pending,
    ],
  );
  rendered();

  await step(() => feed.end());
  const again = await next();
  await step(() => open(again));
  assert.deepEqual(rendered(), []);
  await step(() => again.patch(append(0, ' two')));
  assert.deepEqual(rendered(), ['task', 'artifacts']);
  await step(() => again.patch({ path: [1, 'data', 0, 'status', 'state'], set: 'degraded' }));
  assert.deepEqual(rendered(), ['peer']);
});

test('useSkillTask follows its latest send, and reports a failure', async (t) => {
  const [{ hub, next }, renders] = [standIn(), []];
  await mount(
    t,
    hub,
    <StrictMode>
      <Probe use={() => hooks.useSkillTask('a', 'book')} renders={renders} />
    </StrictMode>,
  );
  await step(() => void renders.at(-1).send('first'));
  await step(() => void renders.at(-1).send('second'));
  assert.equal(renders.at(-1).sending, true);
  const [first, second] = [await next(), await next()];
  await step(() => second.reply({ kind: 'task', ...REF }));
  await step(() => first.reply({ kind: 'task', agent: 'a', taskId: 'overtaken' }));
  await step(async () => open(await next()));
  const { handle, status, artifacts, sending } = renders.at(-1);
  assert.deepEqual(
    [handle.taskId, status, artifacts, sending],
    ['t', 'TASK_STATE_WORKING', VALUES.task.artifacts, false],
  );

  await step(() => void renders.at(-1).send('third'));
  await step(async () => (await next()).reply({ error: { message: 'too large' } }, 413));
  assert.deepEqual([renders.at(-1).error.message, renders.at(-1).task], ['too large', undefined]);
});

test("useSkillTask does not show one hub's reply under another", async (t) => {
  const [first, second, renders] = [standIn(), standIn(), []];
  const root = createRoot(document.createElement('div'));
  t.after(() => step(() => root.unmount()));
  const probe = <Probe use={() => hooks.useSkillTask('a', 'book')} renders={renders} />;
  await step(() => root.render(<hooks.HubProvider hub={first.hub}>{probe}</hooks.HubProvider>));
  await step(() => void renders.at(-1).send('hi'));
  await step(async () => (await first.next()).reply({ kind: 'reply', message: { id: 'private' } }));
  assert.equal(renders.at(-1).reply.id, 'private');
  await step(() => root.render(<hooks.HubProvider hub={second.hub}>{probe}</hooks.HubProvider>));
  assert.equal(renders.at(-1).reply, undefined);
});

test('the devtools watch nothing until they are opened', async (t) => {
  const { hub, next, arrived } = standIn();
  const page = await mount(t, hub, <hooks.HubDevtools />);
  assert.equal(arrived.length, 0);
  await step(() => page.querySelector('button').click());
  await step(async () => open(await next()));
  assert.match(page.textContent, /a2ax: live.*a● ready/);
});
