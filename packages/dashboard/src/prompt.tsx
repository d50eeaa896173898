import type { Prompt } from '@a2ax/client';
import { useHub } from '@a2ax/client/react';
import { Check, Lock, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { submitOnControlEnter } from './composer';
import { Failure, useAction } from './ui';

/** Approves or denies one pause. Key it by the prompt's id, so that no draft carries over to another. */
export function Decide({ prompt }: { prompt: Prompt }): ReactNode {
  const [hub, action] = [useHub(), useAction()];
  const [words, setWords] = useState('');
  const [decided, setDecided] = useState(false);
  const [isSecret, said] = [prompt.need === 'auth-required', words.trim()];
  const decide = (command: () => Promise<void>): void => action.run(() => command().then(() => setDecided(true)));

  if (!prompt.mayDecide) {
    return (
      <p className="decide about">
        <Lock /> Only an operator may decide this.
      </p>
    );
  }
  const Field = isSecret ? 'input' : 'textarea';
  return (
    <form
      onKeyDown={submitOnControlEnter}
      onSubmit={(event) => {
        event.preventDefault();
        decide(() => hub.approve(prompt.id, said || undefined));
      }}
    >
      <fieldset className="decide" disabled={action.busy || decided}>
        <Field
          className="field"
          aria-label="Answer"
          placeholder={isSecret ? 'A code, if the agent wants one' : 'An answer, or a reason to deny'}
          {...(isSecret ? { type: 'password', autoComplete: 'off' } : { rows: 1 })}
          value={words}
          onChange={({ target }) => setWords(target.value)}
        />
        {/* A reason goes into the audit, where a credential must not. */}
        <button
          type="button"
          className="button"
          onClick={() => decide(() => hub.deny(prompt.id, isSecret ? '' : said))}
        >
          <X /> Deny
        </button>
        <button className="button primary">
          <Check /> {said && !isSecret ? 'Answer' : 'Approve'}
        </button>
      </fieldset>
      <Failure
        error={
          action.error ?? (prompt.note ? { message: `the last answer did not get through: ${prompt.note}` } : undefined)
        }
      />
    </form>
  );
}
