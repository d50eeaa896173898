// An agent's question waits in the inbox until a person decides it, and the audit says who did.

import { Fleet } from '@a2ax/client';
import { executors, MockAgent } from '@a2ax/client/testing';

const hr = await MockAgent.create({ executor: executors.ask('When does she start?') });
const fleet = await Fleet.create({ agents: { hr: hr.agent } });
const sent = await fleet.send('hr', 'Draft an offer');

for await (const { id, agent, need, question } of fleet.approvals.prompts()) {
  console.log(`${agent} (${need}): ${question}`);
  await fleet.approvals.approve(id, 'In March', { by: 'ana' });
  break;
}
console.log(await sent.answer());
for (const { outcome, by, detail } of await fleet.approvals.audit()) console.log(`${outcome} by ${by}: ${detail}`);

// Prints:
// hr (input-required): When does she start?
// got: In March
// answered by ana: In March
