import { type Count, isFinished, type TaskState, type TaskSummary } from '@a2ax/client';
import { useAgents, useSession, useTaskBoard } from '@a2ax/client/react';
import { LayoutList, ListFilter } from 'lucide-react';
import { memo, type ReactNode, useState } from 'react';
import { duration, unmarked } from '../format';
import { go, link, taskLink, useRoute } from '../route';
import { StateBadge, type Tone } from '../states';
import { Ago, Avatar, Empty, Loaded, Page, Pager } from '../ui';
import { Queues } from './queues';

const GROUPS: { key?: string; name: string; tone?: Tone; states?: TaskState[] }[] = [
  { name: 'All tasks' },
  { key: 'running', name: 'Running', tone: 'busy', states: ['TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING'] },
  { key: 'waiting', name: 'Waiting', tone: 'wait', states: ['TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'] },
  { key: 'completed', name: 'Completed', tone: 'good', states: ['TASK_STATE_COMPLETED'] },
  { key: 'failed', name: 'Failed', tone: 'bad', states: ['TASK_STATE_FAILED', 'TASK_STATE_REJECTED'] },
  { key: 'canceled', name: 'Canceled', tone: 'plain', states: ['TASK_STATE_CANCELED'] },
];

function total(counts: Count[], states?: TaskState[]): number {
  return counts.reduce((sum, { state, tasks }) => sum + (!states || states.includes(state) ? tasks : 0), 0);
}

export function Board(): ReactNode {
  const [{ query }, agents, session] = [useRoute(), useAgents(), useSession()];
  const { show, agent, mine, after } = Object.fromEntries(query) as Partial<Record<string, string>>;
  const { states } = GROUPS.find(({ key }) => key === show) ?? {};
  const board = useTaskBoard({ agent, states, mine: mine ? true : undefined, after });
  const linkTo = (change: Record<string, string | undefined>): string =>
    link('tasks', { show, agent, mine, ...change });

  // The tiles keep their numbers while another page loads.
  const [counts, setCounts] = useState<Count[]>();
  if (board.data && board.data.counts !== counts) setCounts(board.data.counts);

  const filters = (
    <>
      {session?.operator && (
        <select
          className="button"
          aria-label="Callers"
          value={mine ?? ''}
          onChange={({ target }) => go(linkTo({ mine: target.value }))}
        >
          <option value="">All callers</option>
          <option value="yes">Only mine</option>
        </select>
      )}
      <select
        className="button"
        aria-label="Agent"
        value={agent ?? ''}
        onChange={({ target }) => go(linkTo({ agent: target.value }))}
      >
        <option value="">All agents</option>
        {agents?.map(({ id }) => (
          <option key={id}>{id}</option>
        ))}
      </select>
    </>
  );
  return (
    <Page title="Tasks" about="What your agents are doing, as it happens." actions={filters}>
      <nav className="tiles" aria-label="States">
        {GROUPS.map((group) => (
          <a key={group.name} className="card" href={linkTo({ show: group.key })} aria-current={group.key === show}>
            <span className={group.tone && 'dot'} data-tone={group.tone}>
              {group.name}
            </span>
            <b>{counts ? total(counts, group.states).toLocaleString() : '–'}</b>
            <span className="share">
              {(group.tone ? [group] : GROUPS.slice(1)).map(({ key, tone, states }) => (
                <i
                  key={key}
                  data-tone={tone}
                  style={{ width: `${counts?.length ? (100 * total(counts, states)) / total(counts) : 0}%` }}
                />
              ))}
            </span>
          </a>
        ))}
      </nav>
      {session?.operator && <Queues agent={agent} />}
      <Loaded entry={board}>
        {({ tasks, counts, next }) => (
          <>
            {tasks.length > 0 ? (
              <TaskList tasks={tasks} />
            ) : query.size > 0 ? (
              <Empty icon={ListFilter} title="No tasks match">
                <a href="#/tasks">Show all tasks</a>
              </Empty>
            ) : (
              <Empty icon={LayoutList} title="No tasks yet">
                Whatever is sent to an agent appears here. <a href="#/new">Send the first one</a>
              </Empty>
            )}
            <Pager first={after && linkTo({})} next={next ? linkTo({ after: next }) : undefined}>
              {tasks.length} of {total(counts, states).toLocaleString()}
            </Pager>
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function TaskList({ tasks }: { tasks: TaskSummary[] }): ReactNode {
  const me = useSession()?.caller;
  return (
    <ul className="card rows" aria-label="Tasks">
      {tasks.map((task) => (
        <Row key={task.id} task={task} isMine={task.caller === me} />
      ))}
    </ul>
  );
}

const Row = memo(function Row({ task, isMine }: { task: TaskSummary; isMine: boolean }): ReactNode {
  const { id, agent, caller, state, title, note, createdAt, updatedAt } = task;
  return (
    <li>
      <a className="task-row" href={taskLink({ agent, taskId: id })}>
        <Avatar name={agent} />
        <span className="what">
          <b className="clip">{title || 'Untitled'}</b>
          <small className="clip">
            <span>{agent}</span>
            {!isMine && ` for ${caller}`}
            {note && ` · ${unmarked(note)}`}
          </small>
        </span>
        <StateBadge state={state} />
        <span className="took" title="From its first message to its end">
          {isFinished(state) && createdAt && updatedAt && duration(Date.parse(updatedAt) - Date.parse(createdAt))}
        </span>
        <Ago at={updatedAt} />
      </a>
    </li>
  );
});
