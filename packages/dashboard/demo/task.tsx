import { isFinished, type TaskRef } from '@a2ax/client';
import { useCacheEntry, useSource } from '@a2ax/client/react';
import { ArrowLeft, Ban } from 'lucide-react';
import type { ReactNode } from 'react';
import { StateBadge } from '../src/states';
import { Failure, Loaded, Page, useAction } from '../src/ui';
import { Conversation } from '../src/views/conversation';

export function TaskPage({ agent, taskId }: TaskRef): ReactNode {
  const source = useSource();
  const action = useAction();
  const entry = useCacheEntry({ kind: 'task', agent, taskId });
  const task = entry.data;
  const back = (
    <a className="button square back" href="#/tasks" aria-label="All tasks">
      <ArrowLeft />
    </a>
  );
  const about = task && (
    <>
      <span role="status" aria-label="State">
        <StateBadge state={task.state} />
      </span>
      <span>Sent to {agent}</span>
    </>
  );
  const cancel = task && !isFinished(task.state) && (
    <button
      className="button"
      disabled={action.busy}
      onClick={() => action.run(() => source.cancel({ agent, taskId }))}
    >
      <Ban /> Cancel
    </button>
  );
  return (
    <Page title={task?.title || 'Task'} lead={back} about={about} actions={cancel}>
      <Failure error={action.error} />
      <Loaded entry={entry}>{(task) => <Conversation task={task} />}</Loaded>
    </Page>
  );
}
