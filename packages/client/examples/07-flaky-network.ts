// Two sends fail to connect. The third carries the same message id, and the timeline tells the story.

import { type a2a, Fleet } from '@a2ax/client';
import { MockAgent } from '@a2ax/client/testing';

const flaky = await MockAgent.create({ faults: { failFirst: 2 } });
const fleet = await Fleet.create({ agents: { flaky: flaky.agent }, retry: { retries: 3, firstDelayMs: 20 } });
console.log(await (await fleet.send('flaky', 'ping')).answer());

const sends = flaky.calls.filter(({ operation }) => operation === 'SendStreamingMessage');
const ids = new Set(sends.map(({ params }) => (params.message as a2a.Message).messageId));
console.log(`${sends.length} tries, ${ids.size} message id, ${flaky.tasks().length} task`);

// `fleet.onStatus` gives these as they happen.
const states = fleet.timeline().flatMap((event) => (event.type === 'status' ? [event.state] : []));
console.log(states.slice(-2).join(' → '));

// Prints:
// echo: ping
// 3 tries, 1 message id, 1 task
// degraded → ready
