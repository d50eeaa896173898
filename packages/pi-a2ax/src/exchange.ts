// Sees a task through: shows its progress, puts its questions to the user, and cancels it on an abort.
import { Failure, json, lines, type Options } from './a2ax.ts';
import { type Line, Turn } from './turn.ts';

/** How long an abort waits for the agent to name its task, without which there is nothing to cancel. */
const NAMING_GRACE_MS = 10_000;

export interface Audience {
  progress(turn: Turn): void;
  /** The user's answer, or nothing if they give none. */
  ask(turn: Turn): Promise<string | undefined>;
  /** Stops the wait and leaves the task running. */
  leave: AbortSignal;
  /** Stops the wait and cancels the task. */
  abort?: AbortSignal;
  /** Bounds each wait for the agent, but not those for the user. */
  timeoutMs?: number;
}

/** The arguments of `a2ax task VERB` for this turn's task. */
export function taskCommand({ agent, taskId = '' }: Turn, verb: string, ...flags: string[]): string[] {
  return ['task', verb, ...flags, ...(agent ? [`--agent=${agent}`] : []), '--', taskId];
}

/** Runs a command about a task, and brings the turn up to date with each line that it prints. */
export async function read(turn: Turn, command: string[], options?: Options, onLine?: () => void): Promise<void> {
  turn.reopen();
  try {
    for await (const line of lines('reading', command, options)) {
      turn.apply(JSON.parse(line) as Line);
      onLine?.();
    }
  } catch (error) {
    // That is how the task has ended, so it is a result, which another try would not change.
    if (!(error instanceof Failure) || error.code !== 'not_understood') throw error;
    turn.fault = error.message;
  }
}

/** Runs a command that follows a task, and goes on until the task ends or has a question that the user leaves open. */
export async function exchange(
  turn: Turn,
  command: string[],
  input: string | undefined,
  audience: Audience,
): Promise<void> {
  try {
    await follow(turn, command, input, audience);
    while (turn.isPaused) {
      const asked = await openQuestion(turn, audience);
      const answer = await audience.ask(turn);
      audience.abort?.throwIfAborted();
      if (!answer?.trim()) return;
      // Somebody may have answered elsewhere meanwhile, and this answer must not go to the next question.
      const stillOpen = asked === (await openQuestion(turn, audience));
      const next = stillOpen ? [...taskCommand(turn, 'reply', '--stream'), '-'] : taskCommand(turn, 'subscribe');
      await follow(turn, next, stillOpen ? answer : undefined, audience);
    }
  } catch (error) {
    if (!audience.abort?.aborted || audience.leave.aborted) throw error;
    if (!turn.taskId)
      throw new Error('Aborted before the agent named a task, so nothing was canceled.', { cause: error });
    // The abort may have come between the task's end and its answer.
    await read(turn, taskCommand(turn, turn.hasEnded ? 'get' : 'cancel'));
  }
}

async function follow(turn: Turn, command: string[], input: string | undefined, audience: Audience): Promise<void> {
  const { abort, leave, timeoutMs } = audience;
  abort?.throwIfAborted();
  const stop = new AbortController();
  const onAbort = (): void => void setTimeout(() => stop.abort(), turn.taskId ? 0 : NAMING_GRACE_MS).unref();
  abort?.addEventListener('abort', onAbort);
  try {
    const deadline = timeoutMs ? [`--deadline=${timeoutMs}ms`] : [];
    audience.progress(turn);
    const signal = AbortSignal.any([stop.signal, leave]);
    await read(turn, [...deadline, ...command], { input, signal }, () => {
      abort?.throwIfAborted();
      audience.progress(turn);
    });
  } finally {
    abort?.removeEventListener('abort', onAbort);
  }
}

/** Differs from one question to the next. The ledger alone knows only of answers given on this machine. */
async function openQuestion(turn: Turn, { abort, leave }: Audience): Promise<string> {
  const now = new Turn(turn.agent);
  const signal = AbortSignal.any([leave, abort ?? leave]);
  // An agent whose tasks cannot be read may still take an answer.
  await read(now, taskCommand(turn, 'get'), { signal }).catch(() => signal.throwIfAborted());
  const approvals = await json<{ id: string; taskId?: string }[]>(['approvals', 'list', '--offline']);
  return JSON.stringify([now.state, now.note, approvals.find(({ taskId }) => taskId === turn.taskId)?.id]);
}
