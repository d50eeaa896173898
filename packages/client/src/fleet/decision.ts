import { type Decision, encodeDecision } from '../decision.js';

/** A hub's decisions, and the approval of a payment. */
export type FleetDecision = Decision | { action: 'pay' };

/** What a policy returns. `ask`, or nothing, leaves it to a person. `allow` approves, but never pays. */
export type PolicyDecision = FleetDecision | 'allow' | 'deny' | 'ask' | undefined;

/** The JSON that the core reads as a decision. */
export async function decisionText(decision: PolicyDecision): Promise<string> {
  if (decision === undefined || decision === 'ask') return '"ask"';
  if (decision === 'allow') return decisionText({ action: 'approve' });
  if (decision === 'deny') return decisionText({ action: 'deny' });
  if (decision.action === 'pay') return '"pay"';
  const { verb, body } = await encodeDecision(decision);
  return `{"${verb}":${body}}`;
}
