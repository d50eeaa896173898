// The inside of an approval's card, in the inbox and in a task: the question, the controls, and what
// became of the user's decision.

import type { Prompt } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { Lock } from 'lucide-react';
import { type ReactNode, useRef } from 'react';
import { sentence } from '../format';
import { Failure } from '../ui';
import { Controls } from './controls';
import { type Attempt, useDesk, useWork } from './desk';
import { BLANK, type Choice } from './draft';
import { fateOf, isUndelivered } from './outcome';
import { Question } from './question';
import { useSteady } from './steady';

const NOUNS: Record<Choice, string> = { approve: 'approval', answer: 'answer', deny: 'denial' };

interface Props {
  prompt: Prompt;
  /** False for a card that stays only because the user had begun to decide it. */
  isListed: boolean;
  /** The rest of the agent's message, such as its files. */
  children?: ReactNode;
}

/** Key it by the prompt's id, so that another question is another card. */
export function Decide({ prompt, isListed, children }: Props): ReactNode {
  const desk = useDesk();
  const { draft = BLANK, attempt } = useWork(prompt.id) ?? {};
  const card = useRef<HTMLDivElement>(null);
  const isSteady = useSteady(card);
  const isSending = attempt?.state === 'sending' || attempt?.state === 'done';

  // A list can lag or be cut, so only the task says whether the prompt is closed.
  const isInDoubt = !isSending && (!isListed || attempt?.state === 'lost' || attempt?.state === 'failed');
  const { agent, taskId } = prompt;
  const entry = useCacheEntry(isInDoubt ? { kind: 'task', agent, taskId } : undefined);
  const task = entry.stale ? undefined : entry.data;
  const isOpen = !isInDoubt || task?.prompt?.id === prompt.id;

  let mode: 'ready' | 'unsteady' | 'sending' | 'closed' = isSteady ? 'ready' : 'unsteady';
  if (isSending) mode = 'sending';
  if (!isOpen) mode = 'closed';
  const trouble = attempt ? troubleOf(attempt, isOpen) : undefined;
  const note = prompt.note && !attempt ? `The last answer did not get through: ${prompt.note}` : undefined;
  const isFateTold = attempt?.state === 'refused' && task && isUndelivered(task, prompt.id);
  const fate = task && !isOpen && !isFateTold ? fateOf(task, prompt.id) : undefined;
  const news = isOpen ? (trouble ?? note) : [trouble ?? 'This no longer waits for a decision.', fate].join(' ').trim();

  return (
    <div ref={card} className="decide">
      <Question prompt={prompt} mayEdit={prompt.mayDecide && prompt.abilities.edit && isOpen && !isSending} />
      {children}
      {prompt.mayDecide ? (
        <Controls prompt={prompt} draft={draft} mode={mode} />
      ) : (
        <p className="about locked">
          <Lock /> Only an operator may decide this.
        </p>
      )}
      {isSending && <small role="status">Sending your {NOUNS[attempt.choice]}…</small>}
      {news && <Failure error={{ message: news }} />}
      {!isOpen && (
        <button className="button dismiss" onClick={() => desk.dismiss(prompt.id)}>
          Dismiss
        </button>
      )}
    </div>
  );
}

function troubleOf(attempt: Attempt, isOpen: boolean): string | undefined {
  const yours = `Your ${NOUNS[attempt.choice]}`;
  if (attempt.state === 'failed') return `${yours} may not have reached the agent.`;
  if (!('error' in attempt)) return undefined;
  const why = sentence(attempt.error.message);
  if (attempt.state === 'invalid') return isOpen ? `Nothing was sent. ${why}` : undefined;
  if (attempt.state === 'unknown') return `${yours} may or may not have arrived. ${why}`;
  if (attempt.state === 'lost' && !isOpen) return `${yours} came too late, and did not count.`;
  // The hub's reason may begin by saying the same.
  const cause = attempt.error.message.replace(/^the decision was not delivered: /, '');
  return `${yours} was not delivered. ${sentence(cause)}`;
}
