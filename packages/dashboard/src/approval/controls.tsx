// A card's fields and buttons. They are in no form, so no key in a field decides anything.

import type { Prompt } from '@a2ax/client';
import { ArrowUp, Check, MessageSquare, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { AttachButtons, Attachments } from '../attachments';
import { useDesk } from './desk';
import { answerParts, changedArguments, type Choice, type Draft } from './draft';

interface Props {
  prompt: Prompt;
  draft: Draft;
  /** `unsteady` takes typing but no click. `closed` only shows what was typed. */
  mode: 'ready' | 'unsteady' | 'sending' | 'closed';
}

export function Controls({ prompt, draft, mode }: Props): ReactNode {
  const desk = useDesk();
  const [wantsAnswer, setWantsAnswer] = useState(false);
  const { abilities, asked, need } = prompt;
  const isSecret = need === 'auth-required';
  const isClosed = mode === 'closed';
  const readOnly = isClosed || mode === 'sending';
  const hasAnswer = answerParts(draft).length > 0;
  // Where any answer may count as consent, its field is not the first that a refusal is typed into.
  const expectsAnswer = !abilities.approve || (!isSecret && asked.calls.length === 0);
  const showsAnswer = hasAnswer || (!isClosed && (expectsAnswer || wantsAnswer));
  const edit = (change: Partial<Draft>): void => desk.edit(prompt, change);

  // Not `disabled`, which would take the focus away.
  const buttonFor = (choice: Choice): { 'aria-disabled': boolean; onClick(): void } => {
    const isOff = mode !== 'ready' || (choice === 'answer' && !hasAnswer);
    return { 'aria-disabled': isOff, onClick: () => void (isOff || desk.decide(prompt, choice)) };
  };
  const AnswerField = isSecret ? 'input' : 'textarea';
  return (
    <div className="controls">
      {showsAnswer && (
        <>
          <label>
            <span className="label">{isSecret ? 'Code or credential' : 'Your answer'}</span>
            <AnswerField
              className="field"
              {...(isSecret ? { type: 'password', autoComplete: 'off' } : { rows: 1 })}
              autoFocus={wantsAnswer}
              readOnly={readOnly}
              value={draft.answer}
              onChange={({ target }) => {
                setWantsAnswer(true);
                edit({ answer: target.value });
              }}
            />
          </label>
          <Attachments value={draft} onChange={edit} readOnly={readOnly} />
          {!isClosed && (
            <div className="buttons">
              <AttachButtons value={draft} onChange={edit} readOnly={readOnly} />
              <button className="button last" {...buttonFor('answer')}>
                <ArrowUp /> {isSecret ? 'Authorize with this' : 'Send the answer'}
              </button>
            </div>
          )}
        </>
      )}
      {(!isClosed || draft.reason) && (
        <label>
          <span className="label">Reason to deny</span>
          <textarea
            className="field"
            rows={1}
            placeholder={abilities.decline ? 'The agent is told, and goes on' : 'Denying cancels the task'}
            readOnly={readOnly}
            value={draft.reason}
            onChange={({ target }) => edit({ reason: target.value })}
          />
        </label>
      )}
      {!isClosed && (
        <div className="buttons">
          <button className="button" {...buttonFor('deny')}>
            <X /> Deny
          </button>
          {!showsAnswer && (
            <button className="button quiet" onClick={() => setWantsAnswer(true)}>
              <MessageSquare /> {isSecret ? 'Give a code' : 'Answer'}
            </button>
          )}
          {abilities.approve ? (
            <button className="button primary last" {...buttonFor('approve')}>
              <Check /> {approveLabel(prompt, draft)}
            </button>
          ) : (
            <small className="last">This agent takes only an answer, not an approval.</small>
          )}
        </div>
      )}
    </div>
  );
}

function approveLabel(prompt: Prompt, draft: Draft): string {
  const { length } = prompt.asked.calls;
  const verb = length > 1 ? `Approve all ${length}` : 'Approve';
  return changedArguments(prompt, draft).length > 0 ? `${verb} with changes` : verb;
}
