import type { PeerState, TaskState } from '@a2ax/client';
import {
  Ban,
  Check,
  CircleDashed,
  KeyRound,
  LoaderCircle,
  type LucideIcon,
  MessageCircleQuestionMark,
  Reply,
  X,
} from 'lucide-react';
import type { ReactNode } from 'react';

export type Tone = 'plain' | 'busy' | 'wait' | 'good' | 'bad';

export const TASK_STATES: Record<TaskState, { name: string; tone: Tone; Icon: LucideIcon }> = {
  TASK_STATE_UNSPECIFIED: { name: 'Unknown', tone: 'plain', Icon: CircleDashed },
  TASK_STATE_SUBMITTED: { name: 'Queued', tone: 'busy', Icon: CircleDashed },
  TASK_STATE_WORKING: { name: 'Working', tone: 'busy', Icon: LoaderCircle },
  TASK_STATE_INPUT_REQUIRED: { name: 'Needs input', tone: 'wait', Icon: MessageCircleQuestionMark },
  TASK_STATE_AUTH_REQUIRED: { name: 'Needs auth', tone: 'wait', Icon: KeyRound },
  TASK_STATE_COMPLETED: { name: 'Completed', tone: 'good', Icon: Check },
  TASK_STATE_FAILED: { name: 'Failed', tone: 'bad', Icon: X },
  TASK_STATE_CANCELED: { name: 'Canceled', tone: 'plain', Icon: Ban },
  TASK_STATE_REJECTED: { name: 'Rejected', tone: 'bad', Icon: Ban },
};

export const PEER_STATES: Record<PeerState, { name: string; tone: Tone }> = {
  idle: { name: 'Idle', tone: 'plain' },
  connecting: { name: 'Connecting', tone: 'busy' },
  ready: { name: 'Ready', tone: 'good' },
  degraded: { name: 'Degraded', tone: 'wait' },
  closed: { name: 'Unreachable', tone: 'bad' },
};

const REPLIED = { name: 'Replied', tone: 'good', Icon: Reply } as const;

/** `direct` is for an answer that came without a task. */
export function StateBadge({ state, direct }: { state: TaskState; direct?: boolean }): ReactNode {
  const { name, tone, Icon } = direct ? REPLIED : TASK_STATES[state];
  return (
    <span className="badge" data-tone={tone}>
      <Icon className={state === 'TASK_STATE_WORKING' ? 'spin' : undefined} />
      {name}
    </span>
  );
}

export function PeerBadge({ state, dotOnly }: { state: PeerState; dotOnly?: boolean }): ReactNode {
  const { name, tone } = PEER_STATES[state];
  return (
    <span className="dot" data-tone={tone} title={name}>
      <span className={dotOnly ? 'unseen' : undefined}>{name}</span>
    </span>
  );
}
