// What the hooks and a task's handle need of a hub, which a fleet can give them too.

import type { CacheEntry, DataOf } from './cache.js';
import type { HubError } from './error.js';
import type { FleetDecision } from './fleet/decision.js';
import type { Input, SendOptions } from './input.js';
import type { TaskHandle, TaskRef } from './task.js';
import type { FileSource, Sent, TaskState, Topic } from './wire.js';

/** Where the connection to a hub stands. A fleet is `live` once it has been created. */
export interface Connection {
  /**
   * `idle` while nothing is watched or the page is hidden. `refused` lasts until `reconnect()`, or until
   * other topics are watched: the credential or the address is no good.
   */
  readonly state: 'idle' | 'connecting' | 'live' | 'reconnecting' | 'refused';
  readonly error?: HubError;
}

/** An agent's direct answer, for which there is no task. */
export type Reply = Extract<Sent, { kind: 'reply' }>;
export type SendResult = TaskHandle | Reply;

/** A live view of agents, tasks and approvals, and the commands that steer them. */
export interface Source {
  readonly connection: Connection;
  onConnection(listener: (connection: Connection) => void): () => void;
  /** Connects now, without waiting for the next try. */
  readonly reconnect: () => void;

  /** What is known of a topic. It is the same object until something changes. */
  read<T extends Topic>(topic: T): CacheEntry<DataOf<T>>;
  /** Keeps a topic current, and calls the listener now and after each change. Gives the way to stop. */
  watch<T extends Topic>(topic: T, listener: (entry: CacheEntry<DataOf<T>>) => void): () => void;
  /** The topics in the cache, for developer tools. */
  topics(): Topic[];

  /** Resolves as soon as there is a task, or a direct reply. */
  send(agent: string, input: Input, options?: SendOptions): Promise<SendResult>;
  /** Sends the input of one's own failed, rejected or canceled task again, as a new task in the same context. */
  retry(task: TaskRef): Promise<SendResult>;
  task(task: TaskRef): TaskHandle;
  cancel(task: TaskRef): Promise<void>;
  /**
   * Gives the task's state just after the decision. If that is failed, the agent may not have got it. A `HubError`
   * with the status 404 means that the prompt is no longer open. After any other refusal it still is.
   * Only a fleet pays.
   */
  decide(promptId: string, decision: FleetDecision): Promise<TaskState>;
  /** A file's bytes. The blob is of a type that no browser runs, whatever the agent called it. */
  file(source: FileSource, signal?: AbortSignal): Promise<Blob>;
}
