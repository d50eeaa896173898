// One program sends a task and leaves. Another learns of its end from the agent's push notifications alone.

import { Fleet, newId, read } from '@a2ax/client';
import { executors, MockAgent } from '@a2ax/client/testing';

// The mock hands each notification straight to the handler. A server would mount the handler at a route.
const worker: MockAgent = await MockAgent.create({
  executor: executors.stream(['all ', 'rows ', 'counted']),
  onPush: (request) => webhook(request),
});
const receiver = await Fleet.create({ agents: { worker: worker.agent } });
const webhook = receiver.webhook('worker', { token: newId() });
const url = 'https://app.test/hooks/worker';

const sender = await Fleet.create({ agents: { worker: worker.agent } });
const sent = await sender.send('worker', 'Count the rows', { push: webhook.config(url) });
if (sent.kind !== 'task') throw new Error('expected a task');
const key = { kind: 'task', agent: 'worker', taskId: sent.taskId } as const;
sender.close();

await new Promise<void>((resolve) => {
  receiver.cache.subscribe(key, () => {
    if (receiver.cache.get(key)?.task.status.state === 'TASK_STATE_COMPLETED') resolve();
  });
});
const { task } = (await receiver.task(key)).snapshot();
console.log(task.status.state, (await read(task)).answer);

const withoutToken = await webhook(new Request(url, { method: 'POST', body: JSON.stringify({ task }) }));
console.log('without the token:', withoutToken.status);
receiver.close();

// Prints:
// TASK_STATE_COMPLETED all rows counted
// without the token: 401
