// A fleet with a hub's commands, handles and errors, so that one set of hooks runs over either.
// It imports only the fleet's types, so a page that has only a hub never loads the core.

import { type CacheEntry, type DataOf, LOADING, notify } from './cache.js';
import { HubError } from './error.js';
import { FleetTask, type FleetTaskSource } from './fleet-task.js';
import type { FleetDecision } from './fleet/decision.js';
import { A2AError, CallError, type ErrorCode } from './fleet/errors.js';
import type { Fleet, FleetSent } from './fleet/fleet.js';
import type { FleetHandle } from './fleet/handle.js';
import type { Input, SendOptions } from './input.js';
import type { Connection, SendResult } from './source.js';
import { isPaused, type TaskHandle, type TaskRef } from './task.js';
import type { FileSource, TaskState, Topic } from './wire.js';

/** A fleet, or a function that creates one. */
export type FleetOrCreate = Fleet | (() => Promise<Fleet>);

/** What a hub answers in the same case. */
const STATUSES: Partial<Record<ErrorCode, number>> = {
  'cannot-decide': 400,
  'not-paused': 400,
  setting: 400,
  unsendable: 400,
  payment: 402,
  'not-open': 404,
  'unknown-agent': 404,
};

export class FleetSource implements FleetTaskSource {
  connection: Connection = { state: 'idle' };
  /** Unset until it has been created. */
  fleet?: Fleet;
  readonly canceling = new Set<string>();
  readonly #given: FleetOrCreate;
  readonly #listeners = new Set<() => void>();
  #creating?: Promise<Fleet>;
  /** What every topic reads as while there is no fleet. */
  #entry: CacheEntry<never> = LOADING;

  constructor(given: FleetOrCreate) {
    this.#given = given;
    if (typeof given === 'function') return;
    if (typeof given?.watch !== 'function')
      throw new TypeError('give FleetProvider a fleet, or a function such as () => Fleet.create(…)');
    this.fleet = given;
    this.connection = { state: 'live' };
  }

  onConnection(listener: (connection: Connection) => void): () => void {
    const own = (): void => listener(this.connection);
    this.#listeners.add(own);
    return () => void this.#listeners.delete(own);
  }

  /** Creates the fleet, if there is none. A failure shows in `connection`. */
  readonly reconnect = (): void => void this.#ready().catch(() => {});

  /** Closes a fleet that was created here. The next use creates another. */
  release(): void {
    const creating = this.#creating;
    if (!creating) return;
    this.#creating = undefined;
    this.fleet = undefined;
    this.#set({ state: 'idle' });
    creating.then(
      (fleet) => fleet.close(),
      () => {},
    );
  }

  read<T extends Topic>(topic: T): CacheEntry<DataOf<T>> {
    return this.fleet?.read(topic) ?? this.#entry;
  }

  watch<T extends Topic>(topic: T, listener: (entry: CacheEntry<DataOf<T>>) => void): () => void {
    let stopWatching: (() => void) | undefined;
    const attach = (): void => {
      stopWatching?.();
      stopWatching = this.fleet?.watch(topic, listener);
      if (!this.fleet) listener(this.#entry);
    };
    if (this.connection.state === 'idle') this.reconnect();
    const stopListening = this.onConnection(attach);
    attach();
    return () => {
      stopListening();
      stopWatching?.();
    };
  }

  topics(): Topic[] {
    return this.fleet?.topics() ?? [];
  }

  async send(agent: string, input: Input, options?: SendOptions): Promise<SendResult> {
    return this.#sent(await this.#command((fleet) => fleet.send(agent, input, options)));
  }

  async retry(task: TaskRef): Promise<SendResult> {
    return this.#sent(await this.#command((fleet) => fleet.retry(task)));
  }

  #sent(sent: FleetSent): SendResult {
    if (sent.kind === 'task') return new FleetTask(this, sent, sent);
    return { kind: 'reply', message: sent.view, contextId: sent.message.contextId ?? null };
  }

  task(task: TaskRef): TaskHandle {
    return new FleetTask(this, task);
  }

  open(task: TaskRef, signal?: AbortSignal): Promise<FleetHandle> {
    return this.#command((fleet) => fleet.task(task, { signal }));
  }

  async cancel(task: TaskRef): Promise<void> {
    await this.#command((fleet) => fleet.cancel(task));
  }

  decide(promptId: string, decision: FleetDecision): Promise<TaskState> {
    return this.#command(async (fleet) => {
      const open = decision.action === 'deny' ? await fleet.approvals.list() : [];
      const denied = open.find(({ id }) => id === promptId);
      if (!denied?.taskId || denied.abilities.decline) return fleet.approvals.decide(promptId, decision);

      // A fleet would leave the task paused, with no approval by which a page could ever end it.
      this.canceling.add(denied.taskId);
      try {
        const state = await fleet.approvals.decide(promptId, decision);
        return isPaused(state) ? await fleet.cancel(denied) : state;
      } finally {
        this.canceling.delete(denied.taskId);
      }
    });
  }

  file(source: FileSource): Promise<Blob> {
    return this.#command((fleet) => fleet.file(source));
  }

  async #command<T>(command: (fleet: Fleet) => Promise<T>): Promise<T> {
    const fleet = await this.#ready();
    try {
      return await command(fleet);
    } catch (cause) {
      throw cause instanceof A2AError ? new HubError(cause.message, statusOf(cause), { cause }) : cause;
    }
  }

  #ready(): Promise<Fleet> {
    const given = this.#given;
    if (typeof given !== 'function') return Promise.resolve(given);
    if (this.#creating) return this.#creating;

    const creating = Promise.resolve()
      .then(given)
      .catch((cause: Error) =>
        Promise.reject(new HubError(`no fleet could be created: ${cause.message}`, 500, { cause })),
      );
    this.#creating = creating;
    this.#set({ state: 'connecting' });
    creating.then(
      (fleet) => {
        if (this.#creating !== creating) return;
        this.fleet = fleet;
        this.#set({ state: 'live' });
      },
      (error: HubError) => {
        if (this.#creating !== creating) return;
        this.#creating = undefined;
        this.#set({ state: 'refused', error });
      },
    );
    return creating;
  }

  #set(connection: Connection): void {
    const { error } = connection;
    this.connection = connection;
    this.#entry = error ? { error: { reason: 'UNAVAILABLE', message: error.message }, stale: true } : LOADING;
    [...this.#listeners].forEach(notify);
  }
}

/** Undefined if the agent may have acted, as it is when no reply comes from a hub. */
function statusOf(error: A2AError): number | undefined {
  if (error.code === 'resume-unknown') return undefined;
  if (!(error instanceof CallError)) return STATUSES[error.code] ?? 502;
  if (error.code === 'refused') return error.reason === 'TASK_NOT_FOUND' ? 404 : 400;
  return error.mayHaveRun ? undefined : (STATUSES[error.code] ?? 502);
}
