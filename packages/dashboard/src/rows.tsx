// A line in a list of tasks, of search results or of conversations.

import { type Hit, isFinished, type TaskSummary } from '@a2ax/client';
import { useSession } from '@a2ax/client/react';
import type { ReactNode } from 'react';
import { duration, unmarked } from './format';
import { StateBadge } from './states';
import { Avatar, When } from './ui';

interface Props {
  href: string;
  /** It gives the row its agent, caller, state and time. */
  task: TaskSummary | Hit;
  title?: string;
  /** What follows the agent's name. By default, the task's note. */
  note?: string | null;
  /** A figure beside the time. By default, how long the task took. */
  figure?: string;
}

export function Row({ href, task, title = task.title, note = task.note, figure }: Props): ReactNode {
  const { agent, caller, state, direct, updatedAt, createdAt } = task;
  const isMine = caller === useSession()?.caller;
  const excerpt = 'excerpt' in task ? task.excerpt : [];
  const isInTitle = excerpt.map(({ text }) => text).join('') === title;
  const marked = excerpt.map(({ text, matches }, index) =>
    matches ? <mark key={index}>{text}</mark> : unmarked(text),
  );
  const showsExcerpt = excerpt.length > 0 && !isInTitle;
  return (
    <li>
      <a className="task-row" href={href}>
        <Avatar name={agent} />
        <span className="what">
          <b className="clip">{title ? (isInTitle ? marked : title) : 'Untitled'}</b>
          <small className="clip">
            <span>{agent}</span>
            {!isMine && ` for ${caller}`}
            {note && !showsExcerpt && ` · ${unmarked(note)}`}
          </small>
          {showsExcerpt && <span className="excerpt">{marked}</span>}
        </span>
        <StateBadge state={state} direct={direct} />
        <span className="took" title={figure ? undefined : 'From start to end, with any wait for a person'}>
          {figure ?? took(task)}
        </span>
        <When at={'excerpt' in task ? createdAt : updatedAt} />
      </a>
    </li>
  );
}

/** From its first message to its end. */
function took({ state, createdAt, updatedAt }: TaskSummary): string {
  if (!isFinished(state) || !createdAt || !updatedAt) return '';
  return duration(Date.parse(updatedAt) - Date.parse(createdAt));
}
