// Answers a paused task from the code that sent it, without an inbox.

import { Fleet } from '@a2ax/client';
import { executors, MockAgent } from '@a2ax/client/testing';

const caterer = await MockAgent.create({ executor: executors.ask('How many guests?') });
const fleet = await Fleet.create({ agents: { caterer: caterer.agent } });
const handle = await fleet.send('caterer', 'Plan a lunch');
if (handle.kind !== 'task') throw new Error('expected a task');

const paused = await handle.settled();
console.log(paused.status.state, handle.approval?.question);
await handle.respond('12');
console.log(await handle.answer());

// Prints:
// TASK_STATE_INPUT_REQUIRED How many guests?
// got: 12
