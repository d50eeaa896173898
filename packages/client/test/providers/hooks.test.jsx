// The same hooks over a hub and over a fleet. Both are real, and both call the same `a2ax mock`.

import '../dom.js';
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { StrictMode, useEffect } from 'react';
import { createRoot } from 'react-dom/client';
import { renderToString } from 'react-dom/server';
import { answerOf, createHub, Fleet, isFinished, textOf } from '../../src/index.js';
import * as hooks from '../../src/react/index.js';

// Updates come from real sockets, whenever they do.
globalThis.IS_REACT_ACT_ENVIRONMENT = false;

// It finds its files by its own address, so it is not bundled.
const rig = () => import(pathToFileURL('../dashboard/tour/rig.js').href);

const PROVIDERS = {
  async hub(mock) {
    const served = await (await rig()).startDemo('--empty', '--upstream', `mock=${mock.url}`);
    const hub = createHub({ url: served.url, token: served.token });
    return { Provider: (props) => <hooks.HubProvider hub={hub} {...props} />, close: () => served.remove() };
  },
  async fleet(mock) {
    const fleet = await Fleet.create({ agents: { mock: { url: mock.url } }, wireLog: true });
    return { Provider: (props) => <hooks.FleetProvider fleet={fleet} {...props} />, close: () => fleet.close() };
  },
};

function Probe({ use, onRender }) {
  const value = use();
  useEffect(() => void onRender(value));
}

for (const [name, start] of Object.entries(PROVIDERS)) {
  describe(`over a ${name}`, { timeout: 120_000 }, () => {
    let mock, Provider, close;
    before(async () => {
      mock = await (await rig()).startMock();
      ({ Provider, close } = await start(mock));
    });
    after(() => Promise.all([close(), mock.remove()]));

    function mount(t, children) {
      const element = document.createElement('div');
      const root = createRoot(element);
      root.render(
        <StrictMode>
          <Provider>{children}</Provider>
        </StrictMode>,
      );
      t.after(() => root.unmount());
      return element;
    }

    /** Mounts a hook. `until` gives its value once that passes a check. */
    function watch(t, use) {
      const values = [];
      const rendered = new EventTarget();
      const onRender = (value) => {
        values.push(value);
        rendered.dispatchEvent(new Event('render'));
      };
      mount(t, <Probe use={use} onRender={onRender} />);
      async function until(check = (value) => value) {
        while (values.length === 0 || !check(values.at(-1)))
          await new Promise((next) => rendered.addEventListener('render', next, { once: true }));
        return values.at(-1);
      }
      return { values, until };
    }

    const sourceOf = (t) => watch(t, hooks.useSource).until();
    const send = async (t, input) => (await sourceOf(t)).send('mock', input);
    const ended = (t, task) => watch(t, () => hooks.useTask(task)).until((task) => task && isFinished(task.state));

    async function paused(t, input) {
      const handle = await send(t, input);
      const inbox = watch(t, hooks.usePendingInput);
      const own = ({ pending }) => pending.find(({ taskId }) => taskId === handle.taskId);
      const commands = await inbox.until(own);
      return { handle, ...commands, prompt: own(commands), left: () => inbox.until((now) => !own(now)) };
    }

    test('an agent has a card and a status', async (t) => {
      const card = await watch(t, () => hooks.useAgentCard('mock')).until((card) => card?.skills.length);
      assert.deepEqual(Object.keys(card.skills[0]).sort(), ['description', 'examples', 'id', 'name', 'tags']);
      assert.match(card.name, /mock/i);
      await (await send(t, 'hello')).result();
      const status = await watch(t, () => hooks.usePeerStatus('mock')).until((status) => status?.state === 'ready');
      assert.deepEqual([status.attempt, status.retryAt, status.lastError], [0, null, null]);
      assert.ok(Date.parse(status.since) <= Date.now());
      assert.equal((await watch(t, hooks.useAgents).until()).find(({ id }) => id === 'mock').card, card);
      assert.equal((await watch(t, hooks.useConnection).until()).state, 'live');
      assert.equal((await watch(t, hooks.useSession).until()).operator, true);
    });

    test('useSkillTask streams a task to its end, and its status renders only when it changes', async (t) => {
      const skill = watch(t, () => hooks.useSkillTask('mock', 'echo'));
      const handle = await (await skill.until()).send('chunks 30');
      const status = watch(t, () => hooks.useTaskStatus(handle));
      const { task, artifacts } = await skill.until(({ status }) => status === 'TASK_STATE_COMPLETED');

      const whole = Array.from({ length: 30 }, (_, index) => `${index} `).join('');
      assert.deepEqual([answerOf(task), artifacts.map(textOf), task.title], [whole, [whole], 'chunks 30']);
      assert.deepEqual([task.messages[0].fromUser, textOf(task.messages[0])], [true, 'chunks 30']);
      assert.equal(task.steps.at(-1).state, 'TASK_STATE_COMPLETED');
      const shown = new Set(skill.values.map(({ task }) => (task ? answerOf(task) : '')));
      assert.ok(shown.size > 3 && [...shown].every((text) => whole.startsWith(text)), [...shown].join('|'));
      await status.until((state) => state === 'TASK_STATE_COMPLETED');
      // Strict mode runs the first effect twice.
      assert.ok(status.values.length <= new Set(status.values).size + 1, status.values.join());
    });

    test('useSkillTask gives a direct reply, and reports a failure', async (t) => {
      const skill = watch(t, () => hooks.useSkillTask('mock', 'echo'));
      await (await skill.until()).send({ messageId: crypto.randomUUID(), parts: [{ text: 'say hi' }] });
      const { reply, handle } = await skill.until(({ reply }) => reply);
      assert.deepEqual([textOf(reply), reply.fromUser, handle], ['hi', false, undefined]);

      const unknown = watch(t, () => hooks.useSkillTask('nobody', 'echo'));
      assert.equal(await (await unknown.until()).send('hi'), undefined);
      assert.match((await unknown.until(({ error }) => error)).error.message, /agent/);
    });

    test('files and exact numbers come back as they were sent', async (t) => {
      const file = new File([Uint8Array.of(0, 255)], 'a.bin');
      const task = await ended(t, await send(t, ['echo x', file, { json: '9007199254740993' }]));
      const parts = task.artifacts.flatMap(({ parts }) => parts);
      const { filename, size, source } = parts.find(({ kind }) => kind === 'file');
      const blob = await (await sourceOf(t)).file(source);
      assert.deepEqual([filename, size, [...new Uint8Array(await blob.arrayBuffer())]], ['a.bin', 2, [0, 255]]);
      assert.equal(parts.find(({ kind }) => kind === 'data').json, '9007199254740993');
    });

    test('a question is answered once, and goes into the audit', async (t) => {
      const { handle, prompt, approve, left } = await paused(t, 'ask');
      assert.deepEqual([prompt.agent, prompt.need, prompt.mayDecide], ['mock', 'input-required', true]);
      assert.deepEqual([prompt.asked.text, prompt.asked.request], [prompt.question, 'ask']);
      assert.deepEqual((await watch(t, () => hooks.useTask(handle)).until((task) => task?.prompt)).prompt, prompt);

      await approve(prompt.id, 'blue');
      await left();
      await assert.rejects(approve(prompt.id, 'red'), { name: 'HubError', status: 404 });
      assert.equal(answerOf(await ended(t, handle)), 'got blue');
      const { data } = await watch(t, () => hooks.useApprovalTask(prompt.id)).until(({ data }) => data);
      assert.deepEqual([data.id, data.prompt], [handle.taskId, null]);
      const [entry] = await watch(t, hooks.useAuditLog).until(([entry]) => entry?.taskId === handle.taskId);
      assert.deepEqual([entry.outcome, entry.detail, entry.question], ['answered', 'blue', prompt.question]);
    });

    test('a denial that cannot be said to the agent cancels its task', async (t) => {
      const { handle, prompt, deny } = await paused(t, 'ask');
      assert.equal(prompt.abilities.decline, false);
      await deny(prompt.id, 'not today');
      await assert.rejects(handle.result(), { name: 'TaskFailed', message: /TASK_STATE_CANCELED/ });
    });

    test('a decision that cannot be said to the agent leaves the question open', async (t) => {
      const { handle, prompt, resolve, approve } = await paused(t, 'ask');
      const edit = { action: 'approve', arguments: { call: { data: 1 } } };
      await assert.rejects(resolve(prompt.id, edit), { name: 'HubError', status: 400 });
      await approve(prompt.id);
      assert.equal(answerOf(await handle.result()), 'got yes');
    });

    test('a credential is withheld from the messages and the audit', async (t) => {
      const { handle, prompt, approve } = await paused(t, 'auth');
      assert.equal(prompt.need, 'auth-required');
      await approve(prompt.id, 'hunter2');
      const { messages } = await ended(t, handle);
      const audit = await watch(t, hooks.useAuditLog).until(([entry]) => entry?.taskId === handle.taskId);
      assert.ok(messages.some(({ withheld }) => withheld));
      assert.doesNotMatch(JSON.stringify([messages, audit]), /hunter2/);
    });

    test('useInteractions has the same approvals', async (t) => {
      const handle = await send(t, 'ask');
      const own = ({ interactions }) => interactions.find(({ taskId }) => taskId === handle.taskId);
      const inbox = await watch(t, hooks.useInteractions).until(own);
      await inbox.resolve(own(inbox).id, { action: 'answer', message: 'this' });
      assert.equal(answerOf(await handle.result()), 'got this');
    });

    test('a handle answers, cancels and is tried again', async (t) => {
      const asking = await send(t, 'ask');
      await asking.settled();
      await assert.rejects(asking.respond(undefined), /the answer is empty/);
      await asking.respond('so');
      assert.equal(answerOf(await asking.result()), 'got so');

      const slow = await send(t, 'slow 600');
      await slow.cancel();
      const canceled = await ended(t, slow);
      assert.equal(canceled.state, 'TASK_STATE_CANCELED');

      const failed = await ended(t, await send(t, 'fail'));
      const again = await ended(t, await (await sourceOf(t)).retry({ agent: 'mock', taskId: failed.id }));
      assert.deepEqual([again.title, again.contextId, again.id === failed.id], ['fail', failed.contextId, false]);
    });

    test('a task that does not exist is an error of its own entry', async (t) => {
      const missing = { agent: 'mock', taskId: 'missing' };
      const { error } = await watch(t, () => hooks.useCacheEntry({ kind: 'task', ...missing })).until((e) => e.error);
      assert.equal(error.reason, 'TASK_NOT_FOUND');
      await assert.rejects((await sourceOf(t)).task(missing).result(), { status: 404 });
    });

    test('the board filters, counts and pages, with the newest first', async (t) => {
      for (const text of ['reject', 'reject', 'reject']) await ended(t, await send(t, text));
      const newest = await ended(t, await send(t, 'reject'));
      const filter = { agent: 'mock', states: ['TASK_STATE_REJECTED'], limit: 3 };
      const rejected = ({ data }) => data?.counts.find(({ state }) => state === 'TASK_STATE_REJECTED')?.tasks;
      const { data } = await watch(t, () => hooks.useTaskBoard(filter)).until((entry) => rejected(entry) === 4);
      assert.deepEqual([data.tasks.length, data.tasks[0].id, data.tasks[0].title], [3, newest.id, 'reject']);
      const rest = await watch(t, () => hooks.useTaskBoard({ ...filter, after: data.next })).until(({ data }) => data);
      assert.deepEqual([rest.data.tasks.length, rest.data.next], [1, null]);
      assert.ok(!data.tasks.some(({ id }) => id === rest.data.tasks[0].id));
    });

    test('150 tasks are awaited at once', async (t) => {
      const source = await sourceOf(t);
      const texts = Array.from({ length: 150 }, (_, index) => `task ${index}`);
      const handles = [];
      for (const text of texts) handles.push(await source.send('mock', text));
      assert.deepEqual((await Promise.all(handles.map((handle) => handle.result()))).map(answerOf), texts);
    });

    test('the timeline shows the wire, newest first and without content', async (t) => {
      await (await send(t, 'a private word')).result();
      const isReply = ({ event }) => event.kind === 'wire' && /^Send/.test(event.method) && event.status === 200;
      const timeline = await watch(t, hooks.useTimeline).until((entries) => entries.some(isReply));
      assert.ok(Date.parse(timeline[0].at) >= Date.parse(timeline.at(-1).at));
      assert.doesNotMatch(JSON.stringify(timeline), /private/);
    });

    test('the devtools show the agents, the cache, the approvals and the wire', async (t) => {
      const { handle, prompt } = await paused(t, 'ask');
      await watch(t, () => hooks.useTask(handle)).until();
      const panel = mount(t, <hooks.Devtools initiallyOpen />);
      const shows = (text) =>
        new Promise((resolve) => {
          const look = () => panel.textContent.includes(text) && resolve(observer.disconnect());
          const observer = new window.MutationObserver(look);
          observer.observe(panel, { subtree: true, childList: true, characterData: true });
          look();
        });
      await shows('mock');
      for (const [tab, text] of [
        ['Cache', handle.taskId],
        ['Approvals', prompt.question],
        ['Timeline', 'SendStreamingMessage'],
      ]) {
        [...panel.querySelectorAll('button')].find((button) => button.textContent === tab).click();
        await shows(text);
      }
    });

    test('a server renders the hooks as loading', () => {
      const Page = () =>
        JSON.stringify([hooks.useAgents(), hooks.usePendingInput().pending, hooks.useConnection().state]);
      const html = renderToString(
        <Provider>
          <Page />
        </Provider>,
      );
      assert.equal(html, '[null,[],&quot;idle&quot;]');
    });
  });
}
