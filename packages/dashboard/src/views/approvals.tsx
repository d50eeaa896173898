// The inbox, and the page of one approval.

import type { Approvals as Inbox, Prompt, Task } from '@a2ax/client';
import { useApprovalTask, useCacheEntry } from '@a2ax/client/react';
import { ArrowRight, CheckCheck, Link } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { Decide } from '../approval/decide';
import { useHeldPrompts } from '../approval/desk';
import { fateOf } from '../approval/outcome';
import { approvalLink, taskLink } from '../route';
import { StateBadge } from '../states';
import { When, Avatar, Empty, Loaded, Page } from '../ui';

export function Approvals(): ReactNode {
  return (
    <Page title="Approvals" about="Tasks that wait for a person, the longest waiting first.">
      <Loaded entry={useCacheEntry({ kind: 'approvals' })}>{(inbox) => <Cards inbox={inbox} />}</Loaded>
    </Page>
  );
}

export function Cards({ inbox: { pending, more } }: { inbox: Inbox }): ReactNode {
  const held = useHeldPrompts(pending);
  const prompts = [...pending, ...held].sort(
    (a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt) || a.id.localeCompare(b.id),
  );
  return (
    <>
      {prompts.length === 0 && (
        <Empty icon={CheckCheck} title="Nothing is waiting">
          When an agent asks a question or wants authorization, it appears here.
        </Empty>
      )}
      {prompts.map((prompt) => (
        <Card key={prompt.id} prompt={prompt} isListed={!held.includes(prompt)} />
      ))}
      {more && (
        <p className="about">
          More wait behind these. <a href="#/tasks?show=waiting">See them all</a>
        </p>
      )}
    </>
  );
}

export function ApprovalPage({ id }: { id: string }): ReactNode {
  return (
    <Page title="Approval" about={<a href="#/approvals">All approvals</a>}>
      <Loaded entry={useApprovalTask(id)}>{(task) => <CardOrFate id={id} task={task} />}</Loaded>
    </Page>
  );
}

/** The task's next question never takes this one's place, since the link was for this one. */
function CardOrFate({ id, task }: { id: string; task: Task }): ReactNode {
  const open = task.prompt?.id === id ? task.prompt : undefined;
  const held = useHeldPrompts([]).find((prompt) => prompt.id === id);
  const prompt = open ?? held;
  if (prompt) return <Card prompt={prompt} isListed={open !== undefined} />;
  return (
    <Empty icon={CheckCheck} title="This no longer waits for a decision">
      {fateOf(task, id)}
      <a href={taskLink({ agent: task.agent, taskId: task.id })}>Open the task</a>
    </Empty>
  );
}

const Card = memo(function Card({ prompt, isListed }: { prompt: Prompt; isListed: boolean }): ReactNode {
  const { id, agent, caller, need, createdAt, expiresAt } = prompt;
  return (
    <article className="card approval">
      <header>
        <Avatar name={agent} />
        <div className="clip">
          <h2>{agent}</h2>
          <small>
            For {caller} · <When at={createdAt} />
            {expiresAt && ` · lapses ${new Date(expiresAt).toLocaleString()}`}
          </small>
        </div>
        {isListed && (
          <StateBadge state={need === 'auth-required' ? 'TASK_STATE_AUTH_REQUIRED' : 'TASK_STATE_INPUT_REQUIRED'} />
        )}
        <a className="button quiet square" href={approvalLink(id)} aria-label="Link to this" title="Link to this">
          <Link />
        </a>
        <a className="button quiet square" href={taskLink(prompt)} aria-label="Open the task" title="Open the task">
          <ArrowRight />
        </a>
      </header>
      <Decide prompt={prompt} isListed={isListed} />
    </article>
  );
});
