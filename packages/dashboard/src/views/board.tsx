// The list of tasks: the newest, or those that a search finds.

import type { Count, TaskState, TaskSummary } from '@a2ax/client';
import { useCacheEntry, useSession } from '@a2ax/client/react';
import { LayoutList, ListFilter } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { link, taskLink, useRemembered } from '../route';
import { Row } from '../rows';
import { SearchBar } from '../search/bar';
import { useFilters } from '../search/filters';
import { Results, useSearch } from '../search/results';
import type { Tone } from '../states';
import { Empty, Loaded, Page, Pager, useLast } from '../ui';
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
  const { filters, after, isFiltered } = useFilters();
  const { q, agent, caller, show, since, until } = filters;
  const { states } = GROUPS.find(({ key }) => key === show) ?? {};
  const isSearch = [q, caller, since, until].some(Boolean);
  const board = useCacheEntry(isSearch ? undefined : { kind: 'board', agent, states, after });
  const found = useSearch(isSearch, states);
  const linkTo = (change: { show?: string; after?: string }): string => link('tasks', { ...filters, ...change });
  const callers = (board.data?.tasks ?? found.data?.hits ?? []).map((task) => task.caller);
  // The tiles keep their numbers while another page loads.
  const counts = useLast(board.data?.counts);
  const isOperator = useSession()?.operator;
  useRemembered('tasks');

  return (
    <Page title="Tasks" about="What your agents are doing, as it happens.">
      <SearchBar list="tasks" callers={callers} />
      {isSearch ? (
        <>
          <nav className="segments" aria-label="States">
            {GROUPS.map(({ key, name }) => (
              <a key={name} href={linkTo({ show: key })} aria-current={key === show}>
                {key ? name : 'Any state'}
              </a>
            ))}
          </nav>
          <Results list="tasks" found={found}>
            {(hits) => <TaskList tasks={hits} />}
          </Results>
        </>
      ) : (
        <>
          <nav className="tiles" aria-label="States">
            {GROUPS.map((group) => (
              <a key={group.name} className="card" href={linkTo({ show: group.key })} aria-current={group.key === show}>
                <Tile group={group} counts={counts} />
              </a>
            ))}
          </nav>
          {isOperator && <Queues agent={agent} />}
          <Loaded entry={board}>
            {({ tasks, counts, next }) => (
              <>
                {tasks.length > 0 ? <TaskList tasks={tasks} /> : <NoTasks isFiltered={isFiltered || !!after} />}
                <Pager first={after && linkTo({})} next={next ? linkTo({ after: next }) : undefined}>
                  {tasks.length} of {total(counts, states).toLocaleString()}
                </Pager>
              </>
            )}
          </Loaded>
        </>
      )}
    </Page>
  );
}

function Tile({ group, counts }: { group: (typeof GROUPS)[number]; counts: Count[] | undefined }): ReactNode {
  return (
    <>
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
    </>
  );
}

function NoTasks({ isFiltered }: { isFiltered: boolean }): ReactNode {
  return isFiltered ? (
    <Empty icon={ListFilter} title="No tasks match">
      <a href="#/tasks">Show all tasks</a>
    </Empty>
  ) : (
    <Empty icon={LayoutList} title="No tasks yet">
      Whatever is sent to an agent appears here. <a href="#/new">Send the first one</a>
    </Empty>
  );
}

export function TaskList({ tasks }: { tasks: TaskSummary[] }): ReactNode {
  return (
    <ul className="card rows" aria-label="Tasks">
      {tasks.map((task) => (
        <TaskRow key={task.id} task={task} />
      ))}
    </ul>
  );
}

const TaskRow = memo(function TaskRow({ task }: { task: TaskSummary }): ReactNode {
  return <Row href={taskLink({ agent: task.agent, taskId: task.id })} task={task} />;
});
