// With `wireLog`, the timeline has each request and its reply, but never a body. `<Devtools />` shows the same.

import { Fleet } from '@a2ax/client';
import { MockAgent } from '@a2ax/client/testing';

const echo = await MockAgent.create({ faults: { failFirst: 1 } });
const fleet = await Fleet.create({ agents: { echo: echo.agent }, wireLog: true, retry: { firstDelayMs: 20 } });
await (await fleet.send('echo', 'a secret')).answer();

for (const event of fleet.timeline()) {
  if (event.type !== 'wire') continue;
  console.log(event.dir === 'out' ? `→ ${event.method}` : `← ${event.status ?? 'no reply'}`);
}
console.log('has the text:', JSON.stringify(fleet.timeline()).includes('secret'));

// Prints:
// → GetAgentCard
// ← 200
// → SendStreamingMessage
// ← no reply
// → SendStreamingMessage
// ← 200
// has the text: false
