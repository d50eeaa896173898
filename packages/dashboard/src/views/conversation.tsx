import { type Artifact, isPaused, type Message, type Prompt, type Task, textOf } from '@a2ax/client';
import { Dot, EyeOff, FileOutput } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { Parts, Some } from '../content/parts';
import { Decide } from '../prompt';
import { TASK_STATES } from '../states';

const NOTE_CHARACTERS = 300;

export function Conversation({ task }: { task: Task }): ReactNode {
  const { prompt, state, messages, artifacts } = task;
  const last = messages.at(-1);
  const asking = prompt && last?.state === state ? last : undefined;
  const turns = [
    ...messages.map((message, index) => ({
      order: message.order,
      node: <Said key={`m${index}`} message={message} prompt={message === asking ? prompt : null} />,
    })),
    ...artifacts.map((artifact) => ({
      order: artifact.order,
      node: <Output key={`a${artifact.id}`} artifact={artifact} />,
    })),
  ];
  return (
    <section className="conversation stack" aria-label="Conversation">
      <Some>{turns.sort((a, b) => a.order - b.order).map(({ node }) => node)}</Some>
      {prompt && !asking && (
        <div className="card said" data-tone="wait">
          <Parts
            parts={[
              { kind: 'text', text: prompt.question || 'The agent waits, and has not said what for.', mediaType: null },
            ]}
          />
          <Decide key={prompt.id} prompt={prompt} />
        </div>
      )}
      {(TASK_STATES[state].tone === 'busy' || (isPaused(state) && !prompt)) && (
        <div className="typing" aria-hidden>
          <i />
          <i />
          <i />
        </div>
      )}
    </section>
  );
}

const Said = memo(function Said({ message, prompt }: { message: Message; prompt: Prompt | null }): ReactNode {
  const { fromUser, withheld, parts, state } = message;
  if (fromUser) {
    return (
      <div className="asked">
        {withheld ? (
          <p className="withheld">
            <EyeOff /> Authorized. The answer is not shown.
          </p>
        ) : (
          <Parts parts={parts} typed />
        )}
      </div>
    );
  }
  const [shown, text] = [state && TASK_STATES[state], textOf(message)];
  if (shown?.tone === 'busy' && parts.length === 1 && text && text.length <= NOTE_CHARACTERS) {
    return (
      <p className="note">
        <Dot /> {text}
      </p>
    );
  }
  return (
    <div className="card said" data-tone={shown?.tone} data-open={prompt ? '' : undefined}>
      {shown && shown.tone !== 'busy' && (
        <h2>
          <shown.Icon /> {shown.name}
        </h2>
      )}
      <Parts parts={parts} />
      {prompt && <Decide key={prompt.id} prompt={prompt} />}
    </div>
  );
});

const Output = memo(function Output({ artifact }: { artifact: Artifact }): ReactNode {
  return (
    <article className="card output">
      <header>
        <FileOutput />
        <h2 className="clip">{artifact.name || 'Result'}</h2>
        <small className="clip">{artifact.description}</small>
      </header>
      <Parts parts={artifact.parts} />
    </article>
  );
});
