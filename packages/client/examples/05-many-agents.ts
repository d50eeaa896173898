// One fleet for several agents, and a board that is drawn from the cache without a call to any of them.

import { Fleet } from '@a2ax/client';
import { executors, MockAgent } from '@a2ax/client/testing';

const translator = await MockAgent.create({ name: 'Translator' });
const researcher = await MockAgent.create({ name: 'Researcher', executor: executors.ask('Which years?') });
const fleet = await Fleet.create({ agents: { translator: translator.agent, researcher: researcher.agent } });

const sent = await Promise.all([fleet.send('translator', 'bom dia'), fleet.send('researcher', 'Find patents')]);
const handles = sent.filter((one) => one.kind === 'task');
const board = (): string => handles.map(({ agent, state }) => `${agent} ${state}`).join(', ');

await Promise.all(handles.map((handle) => handle.settled()));
console.log(board());
await handles.find(({ approval }) => approval)?.respond('Since 2020');
await Promise.all(handles.map((handle) => handle.result()));
console.log(board());

// Prints:
// translator TASK_STATE_COMPLETED, researcher TASK_STATE_INPUT_REQUIRED
// translator TASK_STATE_COMPLETED, researcher TASK_STATE_COMPLETED
