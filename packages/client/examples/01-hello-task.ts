// Sends a message and waits for the answer. The agent is a mock, so no network is needed.

import { Fleet } from '@a2ax/client';
import { MockAgent } from '@a2ax/client/testing';

const echo = await MockAgent.create({ name: 'Echo' });
const fleet = await Fleet.create({ agents: { echo: echo.agent } });
console.log((await fleet.card('echo')).name);

// An agent may reply with a task or with a direct message. Both have `answer`.
const sent = await fleet.send('echo', 'hello');
console.log(sent.kind, await sent.answer());

// Prints:
// Echo
// task echo: hello
