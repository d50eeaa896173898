// The words for what became of an approval.

import { type Decided, isPaused, type Task, textOf, type Verdict } from '@a2ax/client';
import type { ReactNode } from 'react';
import type { Tone } from '../states';

export const VERDICTS: Record<Verdict, { name: string; tone: Tone }> = {
  approved: { name: 'Approved', tone: 'good' },
  answered: { name: 'Answered', tone: 'busy' },
  'auto-allowed': { name: 'Auto-allowed', tone: 'good' },
  denied: { name: 'Denied', tone: 'bad' },
  'auto-denied': { name: 'Auto-denied', tone: 'bad' },
  expired: { name: 'Expired', tone: 'plain' },
  withdrawn: { name: 'Canceled', tone: 'plain' },
  'resume-failed': { name: 'Not delivered', tone: 'bad' },
  'resume-unknown': { name: 'In doubt', tone: 'wait' },
  'resume-confirmed': { name: 'Delivered', tone: 'good' },
};

/** Such as "Approved by olga". */
export function whoDid({ outcome, by }: Decided): string {
  const { name } = VERDICTS[outcome];
  return by ? `${name} by ${by}` : name;
}

export function DecidedBadge({ decided }: { decided: Decided }): ReactNode {
  return (
    <span className="badge decided" data-tone={VERDICTS[decided.outcome].tone}>
      {whoDid(decided)}
    </span>
  );
}

export function isUndelivered({ messages }: Task, promptId: string): boolean {
  return messages.findLast(({ decided }) => decided?.promptId === promptId)?.decided?.outcome === 'resume-failed';
}

/** What became of a prompt of this task that is not open. */
export function fateOf(task: Task, promptId: string): string {
  const index = task.messages.findLastIndex((message) => message.decided?.promptId === promptId);
  const decided = task.messages[index]?.decided;
  if (decided) {
    const what = decided.detail ? `${whoDid(decided)}: “${decided.detail}”.` : `${whoDid(decided)}.`;
    const next = task.messages[index + 1];
    return next?.state === 'TASK_STATE_FAILED' ? `${what} The task then failed: ${textOf(next)}` : what;
  }
  if (task.state === 'TASK_STATE_CANCELED') return 'Its task was canceled.';
  const isAnswerOnItsWay = isPaused(task.state) && !task.prompt;
  return isAnswerOnItsWay ? 'An answer is on its way to the agent.' : 'Its task has gone on.';
}
