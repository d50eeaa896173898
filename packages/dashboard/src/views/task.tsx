import { isFinished, type Message, type Step, type Task, type TaskRef } from '@a2ax/client';
import { useAgents, useCacheEntry, useSession, useSource } from '@a2ax/client/react';
import { ArrowLeft, Ban, RotateCw } from 'lucide-react';
import { memo, type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import { Composer, DirectReply } from '../composer';
import { clock, duration } from '../format';
import { go, taskLink } from '../route';
import { StateBadge, TASK_STATES, type Tone } from '../states';
import { Ago, Failure, Loaded, Page, useAction } from '../ui';
import { Conversation } from './conversation';

const STEPS_SHOWN = 50;

export function TaskPage({ agent, taskId }: TaskRef): ReactNode {
  const [hub, action, entry] = [useSource(), useAction(), useCacheEntry({ kind: 'task', agent, taskId })];
  const [task, session, served] = [entry.data, useSession(), useAgents()?.find(({ id }) => id === agent)];
  const isMine = task?.caller === session?.caller;
  const mayCancel = task && !isFinished(task.state);
  const mayRetry = task && served && isMine && isFinished(task.state) && task.state !== 'TASK_STATE_COMPLETED';
  const [reply, setReply] = useState<Message>();
  useFollowing(task);

  async function retry(): Promise<void> {
    const sent = await hub.retry({ agent, taskId });
    if (sent.kind === 'task') go(taskLink(sent));
    else setReply(sent.message);
  }

  return (
    <Page
      title={task?.title || 'Task'}
      lead={
        <a className="button square back" href="#/tasks" aria-label="All tasks">
          <ArrowLeft />
        </a>
      }
      about={
        task && (
          <>
            <span role="status" aria-label="State">
              <StateBadge state={task.state} />
            </span>
            <span>
              Sent to <a href={`#/agents/${agent}`}>{agent}</a> <Ago at={task.createdAt} />
            </span>
          </>
        )
      }
      actions={
        mayRetry ? (
          <button className="button" disabled={action.busy} onClick={() => action.run(retry)}>
            <RotateCw /> Retry
          </button>
        ) : (
          mayCancel && (
            <button
              className="button"
              disabled={action.busy}
              onClick={() => action.run(() => hub.cancel({ agent, taskId }))}
            >
              <Ban /> Cancel
            </button>
          )
        )
      }
    >
      <Failure error={action.error} />
      <Loaded entry={entry}>
        {(task) => (
          <div className="columns">
            <div className="stack">
              <Conversation task={task} />
              {served && reply && <DirectReply agent={served} reply={reply} />}
              {served && isMine && isFinished(task.state) && <Composer agent={served} after={task} />}
            </div>
            <aside className="stack">
              <Steps steps={task.steps} />
              <dl className="card facts">
                <dt>Caller</dt>
                <dd>{task.caller}</dd>
                <dt>Task</dt>
                <dd className="mono id">{task.id}</dd>
                <dt>Context</dt>
                <dd className="mono id">{task.contextId}</dd>
              </dl>
            </aside>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

/** Keeps the end of a growing conversation in view, for a reader who was at its end. */
function useFollowing(task: Task | undefined): void {
  const lastEnd = useRef(Infinity);
  useLayoutEffect(() => {
    const box = document.querySelector('.conversation')?.getBoundingClientRect();
    if (!box) return;
    const [end, seenTo] = [box.bottom + scrollY, scrollY + innerHeight];
    if (lastEnd.current <= seenTo && end + 80 > seenTo) scrollTo(0, end + 80 - innerHeight);
    lastEnd.current = end;
  }, [task]);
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
