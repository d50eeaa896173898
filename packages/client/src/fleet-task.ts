// A hub's kind of handle on a fleet's task. It covers the two things that a hub would hide from it.

import type { Decision } from './decision.js';
import { HubError } from './error.js';
import { A2AError } from './fleet/errors.js';
import type { FleetHandle } from './fleet/handle.js';
import type { Source } from './source.js';
import { isPaused, TaskHandle, type TaskRef } from './task.js';
import type { Task, TaskState } from './wire.js';

export interface FleetTaskSource extends Source {
  open(task: TaskRef, signal?: AbortSignal): Promise<FleetHandle>;
  /** The ids of the tasks that a denial through this source is about to cancel. */
  readonly canceling: ReadonlySet<string>;
}

export class FleetTask extends TaskHandle {
  readonly #source: FleetTaskSource;
  #own?: FleetHandle;

  constructor(source: FleetTaskSource, { agent, taskId }: TaskRef, own?: FleetHandle) {
    super(source, agent, taskId);
    this.#source = source;
    this.#own = own;
    // fasta2a starts a new task for an answer, and only the fleet's own handle moves along with that.
    Object.defineProperty(this, 'taskId', { enumerable: true, get: () => this.#own?.taskId ?? taskId });
  }

  override settled(signal?: AbortSignal): Promise<Task> {
    return this.#unlessDenied((either) => super.settled(either), signal);
  }

  override result(signal?: AbortSignal): Promise<Task> {
    return this.#unlessDenied((either) => super.result(either), signal);
  }

  override async decide(decision: Decision): Promise<TaskState> {
    await this.#open();
    return super.decide(decision);
  }

  /** A failure is left for the task's topic to report. */
  async #open(signal?: AbortSignal): Promise<FleetHandle | undefined> {
    const own = this.#own ?? (await this.#source.open(this, signal).catch(() => undefined));
    return (this.#own ??= own);
  }

  /** A hub cancels a task whose question its rules deny. A fleet leaves it paused, so a wait would never end. */
  async #unlessDenied(wait: (signal: AbortSignal) => Promise<Task>, signal?: AbortSignal): Promise<Task> {
    const stop = new AbortController();
    void this.#denial(stop.signal).then((error) => error && stop.abort(error));
    try {
      return await wait(signal ? AbortSignal.any([signal, stop.signal]) : stop.signal);
    } finally {
      stop.abort();
    }
  }

  async #denial(signal: AbortSignal): Promise<HubError | undefined> {
    const own = await this.#open(signal);
    const cause: unknown = await own?.result({ signal }).catch((error: unknown) => error);
    if (!own || !(cause instanceof A2AError) || cause.code !== 'denied') return undefined;
    const staysPaused = isPaused(own.state) && !this.#source.canceling.has(own.taskId);
    return staysPaused ? new HubError(cause.message, 403, { cause }) : undefined;
  }
}
