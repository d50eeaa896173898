// A policy decides without a person: it answers a form's question, and refuses to sign in anywhere.

import { ApprovalError, Fleet } from '@a2ax/client';
import { executors, MockAgent } from '@a2ax/client/testing';

const form = await MockAgent.create({ executor: executors.ask('Which team?') });
const bank = await MockAgent.create({ executor: executors.askAuth() });
const fleet = await Fleet.create({
  agents: { form: form.agent, bank: bank.agent },
  policy({ need, question }) {
    if (need === 'auth-required') return { action: 'deny', reason: 'no credentials are given out' };
    return question === 'Which team?' ? { action: 'answer', message: 'Platform' } : 'ask';
  },
});

console.log(await (await fleet.send('form', 'Order a laptop')).answer());

const transfer = await fleet.send('bank', 'Pay the rent');
if (transfer.kind !== 'task') throw new Error('expected a task');
try {
  await transfer.result();
} catch (error) {
  if (!(error instanceof ApprovalError)) throw error;
  console.log(error.code, transfer.state);
}
for (const { agent, outcome } of (await fleet.approvals.audit()).reverse()) console.log(agent, outcome);
console.log(await transfer.cancel());

// Prints:
// got: Platform
// denied TASK_STATE_AUTH_REQUIRED
// form auto-allowed
// bank auto-denied
// TASK_STATE_CANCELED
