// A conversation's page: the turns of one context as one thread, with a composer at its end.

import { isFinished, type Task, type TaskSummary, type Thread } from '@a2ax/client';
import { useAgents, useCacheEntry, useSource } from '@a2ax/client/react';
import { ChevronRight, Lock, MessagesSquare, Unplug } from 'lucide-react';
import { memo, type ReactNode, useEffect, useRef, useState } from 'react';
import { busyTime } from '../activity/time';
import { Composer } from '../composer';
import { useFollowing } from '../following';
import { counted, duration } from '../format';
import { type ConversationRef, conversationLink, link, taskLink } from '../route';
import { StateBadge } from '../states';
import { Back, Empty, Failure, Loaded, Loading, Page, useAction, useLast } from '../ui';
import { TaskList } from './board';
import { Conversation } from './conversation';

/** How many pages are fetched unasked to reach the turn that a link names. */
const PAGES_SOUGHT = 10;

interface Props {
  conversation: ConversationRef;
  /** The turn to open at. Otherwise it opens at its end. */
  turnId?: string;
}

export function ThreadPage({ conversation, turnId }: Props): ReactNode {
  const { agent, contextId } = conversation;
  const entry = useCacheEntry(topicOf(conversation));
  const thread = entry.data;
  const turns = thread ? turnsOf(thread) : [];
  const column = useFollowing(thread, { startsAtEnd: !turnId });
  const tasksLink = link('tasks', { q: contextId, agent, caller: thread?.caller });
  return (
    <Page
      title={(!thread?.older && turns[0]?.title) || `A conversation with ${agent}`}
      lead={<Back list="conversations" />}
      about={
        thread &&
        turns.length > 0 && (
          <span>
            {thread.caller} and <a href={`#/agents/${agent}`}>{agent}</a>
            {thread.tenant && ` in ${thread.tenant}`} ·{' '}
            <a href={tasksLink}>
              {thread.older && 'more than '}
              {counted(turns.length, 'turn')}
            </a>
          </span>
        )
      }
    >
      <Loaded entry={entry}>
        {(thread) =>
          turns.length === 0 && !thread.older ? (
            <Empty icon={MessagesSquare} title="No such conversation">
              It may have been removed, or be someone else’s.
            </Empty>
          ) : (
            <div ref={column} className="thread">
              <Turns thread={thread} turnId={turnId} depth={1} />
              <End thread={thread} />
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function topicOf({ agent, contextId, caller, tenant }: ConversationRef, before?: string) {
  return { kind: 'conversation', agent, contextId, caller, tenant: tenant ?? undefined, before } as const;
}

/** Ids sort by time. */
function turnsOf({ turns, omitted }: Thread): (Task | TaskSummary)[] {
  return [...turns, ...omitted].sort((a, b) => (a.id < b.id ? -1 : 1));
}

interface TurnsProps {
  thread: Thread;
  turnId: string | undefined;
  /** 1 for the newest page of turns. */
  depth: number;
}

/** One page of turns, below those before it. Each page starts where the next leaves off, so new turns leave no gap. */
function Turns({ thread, turnId, depth }: TurnsProps): ReactNode {
  const turns = turnsOf(thread);
  const [wantsEarlier, setWantsEarlier] = useState(false);
  const isSought = !!turnId && depth < PAGES_SOUGHT && turns.every(({ id }) => id > turnId);
  const before = wantsEarlier || isSought ? thread.older : null;
  const entry = useCacheEntry(before ? topicOf(thread, before) : undefined);
  const earlier = useLast(entry.data);
  return (
    <>
      {thread.older && !before && (
        <button className="button more" onClick={() => setWantsEarlier(true)}>
          Show earlier turns
        </button>
      )}
      <Failure error={entry.error} />
      {before && !earlier && !entry.error && <Loading />}
      {before && earlier && <Turns thread={earlier} turnId={turnId} depth={depth + 1} />}
      {turns.map((turn) => (
        <Turn key={turn.id} turn={turn} isSought={turn.id === turnId} />
      ))}
    </>
  );
}

const Turn = memo(function Turn({ turn, isSought }: { turn: Task | TaskSummary; isSought: boolean }): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!isSought) return;
    element.current?.scrollIntoView();
    element.current?.focus({ preventScroll: true });
  }, [isSought]);
  return (
    <div ref={element} className="turn" tabIndex={isSought ? -1 : undefined} aria-current={isSought || undefined}>
      {'messages' in turn ? (
        <>
          <Conversation task={turn} label={turn.title || 'Turn'} />
          <Outcome task={turn} />
        </>
      ) : (
        <>
          <TaskList tasks={[turn]} />
          <small>This turn is too large to show here. Open it to read it.</small>
        </>
      )}
    </div>
  );
});

function Outcome({ task }: { task: Task }): ReactNode {
  const source = useSource();
  const action = useAction();
  const ref = { agent: task.agent, taskId: task.id };
  const hasEnded = isFinished(task.state);
  const took = hasEnded ? busyTime(task.activity) : undefined;
  return (
    <>
      <footer>
        <span role="status" aria-label="State">
          <StateBadge state={task.state} direct={task.direct} />
        </span>
        {took !== undefined && <small>in {duration(took)}</small>}
        <a className="button quiet" href={taskLink(ref)}>
          Details <ChevronRight />
        </a>
        {!hasEnded && (
          <button className="button quiet" disabled={action.busy} onClick={() => action.run(() => source.cancel(ref))}>
            Cancel
          </button>
        )}
      </footer>
      <Failure error={action.error} />
    </>
  );
}

function End({ thread }: { thread: Thread }): ReactNode {
  const agents = useAgents();
  const agent = agents?.find(({ id }) => id === thread.agent);
  const isAsking = !!thread.turns.at(-1)?.prompt;
  if (!thread.maySend) {
    return (
      <p className="notice" data-tone="plain">
        <Lock /> Only {thread.caller} can go on with this conversation.
      </p>
    );
  }
  if (!agent) {
    return (
      agents && (
        <p className="notice" data-tone="plain">
          <Unplug /> This hub no longer has the agent {thread.agent}.
        </p>
      )
    );
  }
  return (
    <Composer
      agent={agent}
      place={conversationLink(thread)}
      conversation={thread}
      placeholder={isAsking ? 'Start another task. The question above stays open…' : undefined}
      // On a touch screen, the keyboard would cover the thread.
      autoFocus={!isAsking && matchMedia('(pointer: fine)').matches}
    />
  );
}
