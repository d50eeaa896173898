// The stream breaks in mid-answer. The reader still gets every word once, and the message is sent once.

import { Fleet, partsText } from '@a2ax/client';
import { executors, MockAgent } from '@a2ax/client/testing';

const words = 'no word is lost or comes twice'.split(/(?<= )/);
const writer = await MockAgent.create({ executor: executors.stream(words, 100), faults: { dropAfterEvents: 3 } });
const fleet = await Fleet.create({ agents: { writer: writer.agent } });
const handle = await fleet.send('writer', 'Write a line');
if (handle.kind !== 'task') throw new Error('expected a task');

let text = '';
for await (const { artifact, append } of handle.readArtifact('out')) text = (append ? text : '') + partsText(artifact);
console.log(text);

const changes = fleet.timeline().flatMap((event) => (event.type === 'stream' ? [event.change] : []));
console.log(changes.slice(0, 2).join(' → '));
console.log(`${writer.calls.filter(({ operation }) => operation?.startsWith('Send')).length} send`);

// Prints:
// no word is lost or comes twice
// open → drop
// 1 send
