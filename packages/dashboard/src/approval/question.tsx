// All that an agent asks: the request that led to it, its words, its calls and its data.

import type { Prompt, ToolCall } from '@a2ax/client';
import { Pencil, Undo2, Wrench } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { Text } from '../content/parts';
import { useDesk, useWork } from './desk';
import { BLANK, inOrder, visible } from './draft';

interface Props {
  prompt: Prompt;
  mayEdit: boolean;
}

export const Question = memo(function Question({ prompt, mayEdit }: Props): ReactNode {
  const { request, text, calls, data } = prompt.asked;
  return (
    <div className="question" role="group" aria-label="Question">
      {request && (
        <section className="request" aria-label="Request">
          <h3 className="label">The request</h3>
          <Text text={request} plain />
        </section>
      )}
      {/* Markdown would hide parts of what is being approved. A request to sign in needs its link. */}
      {text && <Text text={inOrder(text)} plain={prompt.need !== 'auth-required'} />}
      {calls.map((call, index) => (
        <Call key={index} call={call} prompt={prompt} mayEdit={mayEdit} />
      ))}
      {data.map((json, index) => (
        <section key={index} aria-label="Data">
          <Text text={visible(json)} code />
        </section>
      ))}
    </div>
  );
});

function Call({ call, prompt, mayEdit }: Props & { call: ToolCall }): ReactNode {
  const desk = useDesk();
  const { edits } = useWork(prompt.id)?.draft ?? BLANK;
  const edited = edits.get(call.id);
  const original = call.arguments && visible(call.arguments);
  const setEdited = (json: string | undefined): void => {
    const next = new Map(edits);
    if (json === undefined) next.delete(call.id);
    else next.set(call.id, json);
    desk.edit(prompt, { edits: next });
  };
  return (
    <section className="call" aria-label={`Call of ${call.name}`}>
      <header>
        <Wrench />
        <h3>{visible(call.name)}</h3>
        {mayEdit && original && (
          <button className="button quiet" onClick={() => setEdited(edited === undefined ? original : undefined)}>
            {edited === undefined ? <Pencil /> : <Undo2 />}
            {edited === undefined ? 'Change' : 'Undo'}
          </button>
        )}
      </header>
      {original ? <Text text={original} code /> : <p className="about">The agent did not send the arguments.</p>}
      {edited !== undefined && (
        <label>
          <span className="label">Changed arguments</span>
          <textarea
            className="field mono"
            spellCheck={false}
            autoFocus={mayEdit}
            readOnly={!mayEdit}
            value={edited}
            onChange={({ target }) => setEdited(target.value)}
          />
        </label>
      )}
    </section>
  );
}
