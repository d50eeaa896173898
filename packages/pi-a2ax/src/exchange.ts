// Sees a task through: shows its progress, puts its questions to the user, and cancels it on an abort.
import { Failure, lines, type Options } from './a2ax.ts';
import { type Decision, replyFor } from './decision.ts';
import type { Line, Turn } from './turn.ts';

/** How long an abort waits for the agent to name its task, without which there is nothing to cancel. */
const NAMING_GRACE_MS = 10_000;

/** The errors after which a decision was surely not taken, so that the user can give another. */
const REFUSED = ['not_open', 'cannot_decide', 'usage'];

/** Keeps the audit from naming the user for a decision of the model. */
const AS_THE_MODEL = { A2AX_AUDIT_NAME: 'pi' };

export interface Audience {
  progress(turn: Turn): void;
  /** The user's decision, or nothing if they give none. */
  ask(turn: Turn): Promise<Decision | undefined>;
  /** Tells the user why their decision was not taken. */
  warn(message: string): void;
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

/** How an exchange begins: with a command that follows a task, or with the model's decision about the turn's question. */
export type Opening = { command: string[]; input?: string } | { modelDecision: Decision };

/** Follows a task until it ends, or has a question that is denied without a word to the agent or is left open. */
export async function exchange(turn: Turn, opening: Opening, audience: Audience): Promise<void> {
  try {
    if ('modelDecision' in opening) await decide(turn, opening.modelDecision, audience, AS_THE_MODEL);
    else await follow(turn, opening.command, { input: opening.input }, audience);
    while (turn.isPaused && !turn.isDenied) {
      await readQuestion(turn, audience);
      if (turn.isPaused) {
        const decision = await audience.ask(turn);
        audience.abort?.throwIfAborted();
        if (!decision) return;
        if (await wasTaken(turn, decision, audience)) continue;
      }
      await follow(turn, taskCommand(turn, 'subscribe'), {}, audience);
    }
  } catch (error) {
    if (!audience.abort?.aborted || audience.leave.aborted) throw error;
    if (!turn.taskId)
      throw new Error('Aborted before the agent named a task, so nothing was canceled.', { cause: error });
    // The abort may have come between the task's end and its answer.
    await read(turn, taskCommand(turn, turn.hasEnded ? 'get' : 'cancel'));
  }
}

async function wasTaken(turn: Turn, decision: Decision, audience: Audience): Promise<boolean> {
  try {
    await decide(turn, decision, audience);
    return true;
  } catch (error) {
    if (!(error instanceof Failure) || !REFUSED.includes(error.code)) throw error;
    audience.warn(`Your decision was not taken: ${error.message}`);
    return false;
  }
}

async function follow(turn: Turn, command: string[], options: Options, audience: Audience): Promise<void> {
  const { abort, leave, timeoutMs } = audience;
  abort?.throwIfAborted();
  const stop = new AbortController();
  const onAbort = (): void => void setTimeout(() => stop.abort(), turn.taskId ? 0 : NAMING_GRACE_MS).unref();
  abort?.addEventListener('abort', onAbort);
  try {
    const deadline = timeoutMs ? [`--deadline=${timeoutMs}ms`] : [];
    audience.progress(turn);
    const signal = AbortSignal.any([stop.signal, leave]);
    await read(turn, [...deadline, ...command], { ...options, signal }, () => {
      abort?.throwIfAborted();
      audience.progress(turn);
    });
  } finally {
    abort?.removeEventListener('abort', onAbort);
  }
}

/** Reads the task afresh, since only a task that was read, and not a streamed one, gives a2ax a pause to compare. */
async function readQuestion(turn: Turn, { abort, leave }: Audience): Promise<void> {
  const signal = AbortSignal.any([leave, abort ?? leave]);
  turn.pause = undefined;
  // An agent whose tasks cannot be read may still take an answer.
  await read(turn, taskCommand(turn, 'get'), { signal }).catch(() => signal.throwIfAborted());
}

/** Sends a decision about the turn's question and no later one, and follows the task from there. */
async function decide(turn: Turn, decision: Decision, audience: Audience, env?: Options['env']): Promise<void> {
  const { flags, words, input } = replyFor(decision);
  const pause = turn.pause ? [`--pause=${turn.pause}`] : [];
  const staysPaused = decision.kind === 'deny' && !turn.abilities.decline;
  const command = [...taskCommand(turn, 'reply', '--stream', ...pause, ...flags), ...words];
  await follow(turn, command, { input, env }, audience);
  turn.isDenied = staysPaused && turn.isPaused;
}
