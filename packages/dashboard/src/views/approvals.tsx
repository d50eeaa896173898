import type { Prompt } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { ArrowRight, CheckCheck } from 'lucide-react';
import { memo, type ReactNode, useLayoutEffect, useRef } from 'react';
import { Markdown } from '../content/markdown';
import { Decide } from '../prompt';
import { taskLink } from '../route';
import { StateBadge } from '../states';
import { Ago, Avatar, Empty, Loaded, Page } from '../ui';

export function Approvals(): ReactNode {
  return (
    <Page title="Approvals" about="Tasks that wait for a person, the longest waiting first.">
      <Loaded entry={useCacheEntry({ kind: 'approvals' })}>
        {({ pending, more }) => (
          <>
            {pending.length === 0 && (
              <Empty icon={CheckCheck} title="Nothing is waiting">
                When an agent asks a question or wants authorization, it appears here.
              </Empty>
            )}
            {pending.map((prompt, place) => (
              <Waiting key={prompt.id} prompt={prompt} place={place} />
            ))}
            {more && (
              <p className="about">
                More wait behind these. <a href="#/tasks?show=waiting">See them all</a>
              </p>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

const Waiting = memo(function Waiting({ prompt, place }: { prompt: Prompt; place: number }): ReactNode {
  const { agent, caller, need, question, createdAt, expiresAt } = prompt;
  const card = useRef<HTMLElement>(null);
  // One that has just moved under the pointer must not take a click that was meant for another.
  useLayoutEffect(() => {
    card.current?.animate({ opacity: [0.4, 1], pointerEvents: ['none', 'none'] }, 600);
  }, [place]);
  return (
    <article ref={card} className="card approval">
      <header>
        <Avatar name={agent} />
        <div className="clip">
          <h2>{agent}</h2>
          <small>
            For {caller} · <Ago at={createdAt} />
            {expiresAt && ` · lapses ${new Date(expiresAt).toLocaleString()}`}
          </small>
        </div>
        <StateBadge state={need === 'input-required' ? 'TASK_STATE_INPUT_REQUIRED' : 'TASK_STATE_AUTH_REQUIRED'} />
        <a className="button quiet square" href={taskLink(prompt)} aria-label="Open the task" title="Open the task">
          <ArrowRight />
        </a>
      </header>
      <Markdown text={question || 'The agent waits, and has not said what for.'} />
      <Decide prompt={prompt} />
    </article>
  );
});
