import type { Decision } from './decision.js';
import { HubError } from './error.js';
import type { Input } from './input.js';
import type { Source } from './source.js';
import type { Part, Task, TaskState } from './wire.js';

/** The reasons for which waiting on is no use, with their HTTP statuses. */
const LASTING_PROBLEMS: Record<string, number> = {
  INVALID_PARAMS: 400,
  PERMISSION_DENIED: 403,
  TASK_NOT_FOUND: 404,
  METHOD_NOT_FOUND: 404,
  TOO_LARGE: 413,
};

/** Names a task. */
export interface TaskRef {
  readonly agent: string;
  readonly taskId: string;
}

export function isFinished(state: TaskState): boolean {
  return /_(COMPLETED|FAILED|CANCELED|REJECTED)$/.test(state);
}

export function isPaused(state: TaskState): boolean {
  return state.endsWith('_REQUIRED');
}

/** The text of a message or an artifact. The hub has joined its tokens, so each part is a line. */
export function textOf(holder: { parts: Part[] }): string {
  return holder.parts.flatMap((part) => (part.kind === 'text' ? [part.text] : [])).join('\n');
}

/** The answer so far, as the hub reads it. */
export function answerOf(task: Task): string {
  return task.answer ?? textOf(task.artifacts[0] ?? { parts: [] });
}

/** A task that failed, was rejected or was canceled. */
export class TaskFailed extends Error {
  override readonly name = 'TaskFailed';

  constructor(readonly task: Task) {
    const reason = task.messages.findLast((message) => message.state === task.state);
    super(`task ${task.id} ended as ${task.state}${reason ? `: ${textOf(reason)}` : ''}`);
  }
}

/** Follows and steers one task. It costs nothing until it is asked to wait. */
export class TaskHandle implements TaskRef {
  readonly kind = 'task';
  readonly #source: Source;
  /** The feed may show this pause for a moment after it was answered. */
  #answered?: string;
  /** The pause that `settled` gave, which a decision is for, however late or often it comes. */
  #shown?: string;

  constructor(
    source: Source,
    readonly agent: string,
    readonly taskId: string,
  ) {
    this.#source = source;
  }

  /** Calls the listener with the task as it stands, and after each change. */
  subscribe(listener: (task: Task) => void): () => void {
    let last: Task | undefined;
    return this.#source.watch({ kind: 'task', agent: this.agent, taskId: this.taskId }, ({ data }) => {
      if (data && data !== last) listener((last = data));
    });
  }

  /** The task once it has ended or waits for an answer. */
  async settled(signal?: AbortSignal): Promise<Task> {
    const task = await this.#until(
      ({ state, prompt }) => isFinished(state) || (!!prompt && prompt.id !== this.#answered),
      signal,
    );
    this.#shown = task.prompt?.id;
    return task;
  }

  /** The task once it has completed, through any pauses. Throws `TaskFailed` if it ends otherwise. */
  async result(signal?: AbortSignal): Promise<Task> {
    const task = await this.#until(({ state }) => isFinished(state), signal);
    if (task.state !== 'TASK_STATE_COMPLETED') throw new TaskFailed(task);
    return task;
  }

  /** Decides the question that `settled` last gave. If it gave none, it is the one that is open now. */
  async decide(decision: Decision): Promise<TaskState> {
    const promptId = this.#shown ?? (await this.#until(() => true)).prompt?.id;
    if (!promptId) throw new HubError('the task is not waiting for an answer', 400);
    const state = await this.#source.decide(promptId, decision);
    this.#answered = promptId;
    return state;
  }

  /** Answers the same question as `decide`. */
  async respond(input: Input): Promise<void> {
    await this.decide({ action: 'answer', message: input });
  }

  cancel(): Promise<void> {
    return this.#source.cancel(this);
  }

  #until(isSo: (task: Task) => boolean, signal?: AbortSignal): Promise<Task> {
    const [source, stops] = [this.#source, [] as (() => void)[]];
    return new Promise<Task>((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => reject(signal?.reason);
      signal?.addEventListener('abort', abort);
      stops.push(
        () => signal?.removeEventListener('abort', abort),
        source.onConnection(({ state, error }) => state === 'refused' && reject(error)),
        source.watch({ kind: 'task', agent: this.agent, taskId: this.taskId }, ({ data, error, stale }) => {
          if (stale) return;
          if (data && isSo(data)) resolve(data);
          if (error && error.reason in LASTING_PROBLEMS)
            reject(new HubError(error.message, LASTING_PROBLEMS[error.reason]));
        }),
      );
      if (source.connection.state === 'refused') source.reconnect();
    }).finally(() => stops.forEach((stop) => stop()));
  }
}
