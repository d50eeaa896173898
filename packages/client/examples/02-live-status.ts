// Follows a task's states as they happen, and answers its question on the way.

import { Fleet } from '@a2ax/client';
import { MockAgent } from '@a2ax/client/testing';

const painter = await MockAgent.create({
  async executor(run) {
    if (!run.isAnswer) return run.ask('Which colour?');
    run.working('Painting');
    await run.sleep(50);
    run.complete(`It is ${run.text} now.`);
  },
});
const fleet = await Fleet.create({ agents: { painter: painter.agent } });
const handle = await fleet.send('painter', 'Paint the shed');
if (handle.kind !== 'task') throw new Error('expected a task');
await handle.settled();

// The events open with the task as it stands. For a callback instead of a loop, use `handle.subscribe`.
let last;
for await (const { task, statusUpdate } of handle.events()) {
  const state = (task ?? statusUpdate)?.status.state;
  if (!state || state === last || state === 'TASK_STATE_SUBMITTED') continue;
  last = state;
  console.log(state);
  if (state === 'TASK_STATE_INPUT_REQUIRED') await handle.respond('green');
}
console.log(await handle.answer());

// Prints:
// TASK_STATE_INPUT_REQUIRED
// TASK_STATE_WORKING
// TASK_STATE_COMPLETED
// It is green now.
