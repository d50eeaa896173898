import {
  type Artifact,
  isPaused,
  type Decided,
  type Message,
  type Part,
  type Prompt,
  type Task,
  textOf,
} from '@a2ax/client';
import { Dot, EyeOff, FileOutput } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { isWork, itemsOf } from '../activity/items';
import { Work } from '../activity/work';
import { Decide } from '../approval/decide';
import { useHeldPrompts } from '../approval/desk';
import { DecidedBadge, whoDid } from '../approval/outcome';
import { Parts, Some, Text } from '../content/parts';
import { TASK_STATES } from '../states';
import { When } from '../ui';

const NOTE_CHARACTERS = 300;

interface Props {
  task: Task;
  label?: string;
  /** Whether thoughts and tool calls start unfolded. */
  showsWork?: boolean;
}

/** What was said in one task. */
export function Conversation({ task, label = 'Conversation', showsWork = false }: Props): ReactNode {
  const { prompt, state, messages, caller } = task;
  const last = messages.at(-1);
  const asking = prompt && last?.state === state ? last : undefined;
  const held = useHeldPrompts(prompt ? [prompt] : []).filter(({ taskId }) => taskId === task.id);
  const cards = prompt ? [...held, prompt] : held;
  const items = itemsOf(task, asking).map((item) => {
    if (item.kind === 'work') return <Work key={item.key} steps={item.steps} startsOpen={showsWork} />;
    if (item.kind === 'artifact') return <Output key={item.key} artifact={item.artifact} />;
    return <Said key={item.key} message={item.message} caller={caller} />;
  });
  return (
    <section className="conversation stack" aria-label={label}>
      <Some>{items}</Some>
      {cards.map((card) => (
        <Asking
          key={card.id}
          prompt={card}
          isListed={card === prompt}
          parts={card === prompt ? asking?.parts : undefined}
        />
      ))}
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

function Asking({ prompt, isListed, parts = [] }: { prompt: Prompt; isListed: boolean; parts?: Part[] }): ReactNode {
  const { name, Icon } =
    TASK_STATES[prompt.need === 'auth-required' ? 'TASK_STATE_AUTH_REQUIRED' : 'TASK_STATE_INPUT_REQUIRED'];
  // The question has the text and the data already.
  const others = parts.filter((part) => part.kind !== 'text' && part.kind !== 'data' && !isWork(part));
  return (
    <article className="card said" aria-label="Approval" data-tone="wait" data-open={isListed ? '' : undefined}>
      <h2>
        <Icon /> {isListed ? name : 'Your decision'}
      </h2>
      <Decide prompt={prompt} isListed={isListed}>
        {others.length > 0 && <Parts parts={others} />}
      </Decide>
    </article>
  );
}

/** An approval or a denial goes to the agent in its own terms, which say less to a person than the detail does. */
function FromUser({ message: { withheld, decided, parts } }: { message: Message }): ReactNode {
  const isInAgentsTerms = decided && ['approved', 'denied', 'auto-denied'].includes(decided.outcome);
  return (
    <div className="asked">
      {decided && <DecidedBadge decided={decided} />}
      {isInAgentsTerms && decided.detail && <Text text={decided.detail} plain />}
      {!isInAgentsTerms && !withheld && <Parts parts={parts} typed />}
      {!isInAgentsTerms && withheld && (
        <p className="withheld">
          <EyeOff /> The answer is not shown, as it may be a credential.
        </p>
      )}
    </div>
  );
}

/** A cancel that somebody decided. Its message may still be the agent's. */
function Ended({ decided, parts }: { decided: Decided; parts: Part[] }): ReactNode {
  const { Icon } = TASK_STATES.TASK_STATE_CANCELED;
  const isOnlyTheHubs = decided.outcome !== 'withdrawn' || textOf({ parts }) === `canceled by ${decided.by}`;
  return (
    <div className="card said" data-tone="plain">
      <h2>
        <Icon /> {whoDid(decided)}
      </h2>
      {decided.detail && <Text text={decided.detail} plain />}
      {!isOnlyTheHubs && <Parts parts={parts} />}
    </div>
  );
}

const Said = memo(function Said({ message, caller }: { message: Message; caller: string }): ReactNode {
  const { fromUser, decided, parts, state } = message;
  if (fromUser) {
    return (
      <div className="from-user">
        <small>
          {!decided && <b>{caller}</b>} <When at={message.at} />
        </small>
        <FromUser message={message} />
      </div>
    );
  }
  if (decided) return <Ended decided={decided} parts={parts} />;
  const [shown, text] = [state && TASK_STATES[state], textOf(message)];
  if (shown?.tone === 'busy' && parts.length === 1 && text && text.length <= NOTE_CHARACTERS) {
    return (
      <p className="note">
        <Dot /> {text}
      </p>
    );
  }
  return (
    <div className="card said" data-tone={shown?.tone}>
      {shown && shown.tone !== 'busy' && shown.tone !== 'good' && (
        <h2>
          <shown.Icon /> {shown.name}
        </h2>
      )}
      <Parts parts={parts} />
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
