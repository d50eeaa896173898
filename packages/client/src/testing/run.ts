import type * as a2a from '../fleet/a2a.js';
import type * as wasm from '../fleet/module.js';
import { newId } from '../input.js';

/** Text, or parts. */
export type Content = string | a2a.Part[];

/** Handles one message. If it returns while the task runs, the task completes; if it throws, the task fails. */
export type Executor = (run: Run) => void | Promise<void>;

/** What the core says of a message that has arrived. */
export interface Arrival {
  task: a2a.Task;
  message: a2a.Message;
  text: string;
  isAnswer: boolean;
  decision: Run['decision'];
}

/** One message at a mock agent, and what its executor can do about it. */
export class Run {
  /** The task as it was when the message came. */
  readonly task: a2a.Task;
  readonly message: a2a.Message;
  readonly text: string;
  /** Whether the message answers a question. */
  readonly isAnswer: boolean;
  /** Set if that question was from `askApproval`. `arguments` has the changed ones, by call id. */
  readonly decision: { approved: boolean; arguments: Record<string, unknown>; reason: string } | null;
  /** Aborts when the task is canceled or the agent is closed. Whatever is written after that is dropped. */
  readonly signal: AbortSignal;
  readonly #core: wasm.Mock;
  #isOver = false;

  /** @internal */
  constructor(core: wasm.Mock, arrival: Arrival, signal: AbortSignal) {
    this.#core = core;
    this.task = arrival.task;
    this.message = arrival.message;
    this.text = arrival.text;
    this.isAnswer = arrival.isAnswer;
    this.decision = arrival.decision;
    this.signal = signal;
  }

  working(note?: Content): void {
    this.#write({ statusUpdate: { status: { state: 'TASK_STATE_WORKING', message: messageOf(note) } } });
  }

  /** Adds to an artifact, `out` by default. */
  chunk(content: Content, options: { artifactId?: string; name?: string; last?: boolean } = {}): void {
    const artifact = { artifactId: options.artifactId ?? 'out', name: options.name, parts: partsOf(content) };
    this.#write({ artifactUpdate: { artifact, append: true, lastChunk: options.last } });
  }

  /** Completes the task, with this as its artifact `out` if there is any. */
  complete(answer?: Content): void {
    if (answer !== undefined) this.chunk(answer, { last: true });
    this.#settle('TASK_STATE_COMPLETED');
  }

  /** Answers without a task. It must be the first thing that the executor does. */
  reply(content: Content): void {
    this.#write({ message: messageOf(content) });
    this.#isOver = true;
  }

  ask(question: Content): void {
    this.#settle('TASK_STATE_INPUT_REQUIRED', messageOf(question));
  }

  askAuth(question: Content): void {
    this.#settle('TASK_STATE_AUTH_REQUIRED', messageOf(question));
  }

  /** Asks whether it may make these tool calls. The next run has the `decision`. */
  askApproval(text: string, calls: { id: string; name: string; arguments: object }[]): void {
    if (this.signal.aborted) return;
    this.#settle(
      'TASK_STATE_INPUT_REQUIRED',
      JSON.parse(this.#core.asking(text, JSON.stringify(calls))) as a2a.Message,
    );
  }

  fail(reason?: Content): void {
    this.#settle('TASK_STATE_FAILED', messageOf(reason));
  }

  reject(reason?: Content): void {
    this.#settle('TASK_STATE_REJECTED', messageOf(reason));
  }

  /** Throws if the run is aborted meanwhile. */
  sleep(ms: number): Promise<void> {
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      const abort = (): void => {
        clearTimeout(timer);
        reject(this.signal.reason);
      };
      const timer = setTimeout(() => {
        this.signal.removeEventListener('abort', abort);
        resolve();
      }, ms);
      this.signal.addEventListener('abort', abort);
    });
  }

  #settle(state: a2a.TaskState, message?: a2a.Message): void {
    this.#write({ statusUpdate: { status: { state, message } } });
    this.#isOver = true;
  }

  #write(event: object): void {
    if (!this.#isOver && !this.signal.aborted) this.#core.write(this.task.id, JSON.stringify(event));
  }
}

function partsOf(content: Content): a2a.Part[] {
  return typeof content === 'string' ? [{ text: content }] : content;
}

export function messageOf(content: Content | undefined): a2a.Message | undefined {
  return content === undefined ? undefined : { messageId: newId(), role: 'ROLE_AGENT', parts: partsOf(content) };
}
