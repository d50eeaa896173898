// A conversation's page: the turns of one context as one thread, with a composer at its end.

import { isFinished, type Task, type Thread } from '@a2ax/client';
import { useAgents, useCacheEntry, useSource } from '@a2ax/client/react';
import { ChevronRight, History, Lock, MessagesSquare, Unplug } from 'lucide-react';
import { memo, type ReactNode, useEffect, useRef } from 'react';
import { busyTime, waitingTime } from '../activity/time';
import { Composer } from '../composer';
import { useFollowing } from '../following';
import { counted, duration } from '../format';
import { type ConversationRef, conversationLink, link, taskLink } from '../route';
import { StateBadge } from '../states';
import { type Turn, turnsOf } from '../thread/seen';
import { useTurns } from '../thread/use-turns';
import { Back, Empty, Failure, Loaded, Page, useAction, useLast } from '../ui';
import { TaskList } from './board';
import { Conversation } from './conversation';

interface Props {
  conversation: ConversationRef;
  /** The turn to open at. Otherwise it opens at its end. */
  turnId?: string;
}

export function ThreadPage({ conversation, turnId }: Props): ReactNode {
  const { agent, contextId } = conversation;
  const { newest, seen, isReadingEarlier, earlierError, readEarlier } = useTurns(conversation, turnId);
  const { turns, older } = seen;
  const thread = newest.data;
  const followed = new Set(thread && turnsOf(thread).map(({ id }) => id));
  const isMissed = !isReadingEarlier && !newest.stale && !turns.some(({ id }) => id === turnId);
  const column = useFollowing(thread, { startsAtEnd: !turnId });
  const tasksLink = link('tasks', { q: contextId, agent, caller: thread?.caller });
  return (
    <Page
      title={(!older && turns[0]?.title) || `A conversation with ${agent}`}
      lead={<Back list="conversations" />}
      about={
        thread &&
        turns.length > 0 && (
          <span>
            {thread.caller} and <a href={`#/agents/${agent}`}>{agent}</a>
            {thread.tenant && ` in ${thread.tenant}`} ·{' '}
            <a href={tasksLink}>
              {older && 'more than '}
              {counted(turns.length, 'turn')}
            </a>
          </span>
        )
      }
    >
      <Loaded entry={newest}>
        {(thread) =>
          turns.length === 0 && !older ? (
            <Empty icon={MessagesSquare} title="No such conversation">
              It may have been removed, or be someone else’s.
            </Empty>
          ) : (
            <div ref={column} className="thread">
              {turnId && isMissed && (
                <p className="notice" data-tone="plain">
                  <History /> The linked turn is not among these.
                  <a href={taskLink({ agent, taskId: turnId })}>Open its task</a>
                </p>
              )}
              {older && (
                <button className="button more" aria-busy={isReadingEarlier} onClick={readEarlier}>
                  {isReadingEarlier ? 'Reading earlier turns…' : 'Show earlier turns'}
                </button>
              )}
              <Failure error={earlierError} />
              {turns.map((turn) => (
                <OneTurn key={turn.id} last={turn} isFollowed={followed.has(turn.id)} isSought={turn.id === turnId} />
              ))}
              <End thread={thread} />
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

interface TurnProps {
  /** The turn as a page of the conversation last had it. */
  last: Turn;
  /** Whether the newest page keeps it current. Any other turn that may still change follows its own task. */
  isFollowed: boolean;
  isSought: boolean;
}

const OneTurn = memo(function OneTurn({ last, isFollowed, isSought }: TurnProps): ReactNode {
  const isOnItsOwn = !isFollowed && 'messages' in last && !isFinished(last.state);
  const own = useCacheEntry(isOnItsOwn ? { kind: 'task', agent: last.agent, taskId: last.id } : undefined);
  const current = useLast(own.stale ? undefined : own.data);
  const turn = (isOnItsOwn && current) || last;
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
  const waited = waitingTime(task.activity);
  return (
    <>
      <footer>
        <span role="status" aria-label="State">
          <StateBadge state={task.state} direct={task.direct} />
        </span>
        {took !== undefined && (
          <small>
            in {duration(took)}
            {waited > 0 && `, plus ${duration(waited)} for a person`}
          </small>
        )}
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
