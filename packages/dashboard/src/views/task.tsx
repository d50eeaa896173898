import { isFinished, type Step, type Task } from '@a2ax/client';
import { useAgents, useCacheEntry, useSession, useSource } from '@a2ax/client/react';
import { Ban, MessagesSquare, RotateCw } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { TimeSpent } from '../activity/time-spent';
import { Composer } from '../composer';
import { useFollowing } from '../following';
import { clock, duration } from '../format';
import { conversationLink, go, link, taskLink } from '../route';
import { StateBadge, TASK_STATES, type Tone } from '../states';
import { Back, Failure, Loaded, Page, useAction, When } from '../ui';
import { Conversation } from './conversation';

const STEPS_SHOWN = 50;

/** A task's id is enough to find it. */
export function TaskPage({ agent, taskId }: { agent?: string; taskId: string }): ReactNode {
  const entry = useCacheEntry({ kind: 'task', agent, taskId });
  const task = entry.data;
  const source = useSource();
  const action = useAction();
  const served = useAgents()?.find(({ id }) => id === task?.agent);
  const isMine = task?.caller === useSession()?.caller;
  const conversation = useFollowing(task);

  async function retry(task: Task): Promise<void> {
    const sent = await source.retry({ agent: task.agent, taskId });
    go(sent.kind === 'task' ? taskLink(sent) : conversationLink(task));
  }

  const actions = task && (
    <>
      <a className="button" href={conversationLink(task, task.id)}>
        <MessagesSquare /> Whole conversation
      </a>
      {!isFinished(task.state) && (
        <button
          className="button"
          disabled={action.busy}
          onClick={() => action.run(() => source.cancel({ agent: task.agent, taskId }))}
        >
          <Ban /> Cancel
        </button>
      )}
      {served && isMine && isFinished(task.state) && task.state !== 'TASK_STATE_COMPLETED' && (
        <button className="button" disabled={action.busy} onClick={() => action.run(() => retry(task))}>
          <RotateCw /> Retry
        </button>
      )}
    </>
  );
  return (
    <Page
      title={task?.title || 'Task'}
      lead={<Back list="tasks" />}
      about={
        task && (
          <>
            <span role="status" aria-label="State">
              <StateBadge state={task.state} direct={task.direct} />
            </span>
            <span>
              Sent to <a href={`#/agents/${task.agent}`}>{task.agent}</a> <When at={task.createdAt} />
            </span>
          </>
        )
      }
      actions={actions}
    >
      <Failure error={action.error} />
      <Loaded entry={entry}>
        {(task) => (
          <div className="columns">
            <div className="stack">
              <div ref={conversation}>
                <Conversation task={task} showsWork />
              </div>
              {served && isMine && isFinished(task.state) && (
                <Composer agent={served} place={conversationLink(task)} conversation={task} />
              )}
            </div>
            <aside className="stack">
              <TimeSpent activity={task.activity} />
              {task.steps.length > 0 && <Steps steps={task.steps} />}
              <dl className="card facts">
                <dt>Caller</dt>
                <dd>
                  <a href={link('conversations', { caller: task.caller })}>{task.caller}</a>
                </dd>
                <dt>Task</dt>
                <dd className="mono id">{task.id}</dd>
                <dt>Context</dt>
                <dd className="mono id">{task.contextId}</dd>
                {task.activity.traceId && (
                  <>
                    <dt>Trace</dt>
                    <dd className="mono id">{task.activity.traceId}</dd>
                  </>
                )}
              </dl>
            </aside>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

const Steps = memo(function Steps({ steps }: { steps: Step[] }): ReactNode {
  const skipped = Math.max(0, steps.length - STEPS_SHOWN);
  return (
    <section className="card steps">
      <h2 className="label">Timeline{skipped > 0 && `, after ${skipped} earlier steps`}</h2>
      <ol aria-label="Timeline">
        {steps.slice(skipped).map((step, index, shown) => {
          const [{ name, tone }, at] = [describe(step), timeOf(step)];
          const until = shown
            .slice(index + 1)
            .map(timeOf)
            .find(Boolean);
          return (
            <li key={index} data-tone={tone}>
              <b>{name}</b>
              {at && <time dateTime={at}>{clock(at)}</time>}
              {at && until && <small>for {duration(Date.parse(until) - Date.parse(at))}</small>}
              {step.kind === 'refused' && <small>{step.why}</small>}
            </li>
          );
        })}
      </ol>
    </section>
  );
});

function timeOf(step: Step): string | null {
  return step.kind === 'state' ? step.at : null;
}

function describe(step: Step): { name: string; tone: Tone } {
  if (step.kind === 'state') return TASK_STATES[step.state];
  return step.kind === 'adopted'
    ? { name: 'Taken over after a restart', tone: 'plain' }
    : { name: step.by ? `Not delivered, from ${step.by}` : 'Answer not delivered', tone: 'bad' };
}
