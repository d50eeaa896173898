/** Tests an agent through a real server. The agent runs in the test's process, so mocks and breakpoints work. */

import type { Agent, ToolCall } from './api.js';

/** A task as its caller sees it. */
export interface Task {
  id: string;
  contextId: string;
  /** Such as `completed`, `failed`, `rejected`, `canceled`, `input-required` or `working`. */
  state: string;
  /** The text, or the data as JSON if there is no text. */
  answer: string;
  /** The data that came beside text. */
  data: unknown[];
  files: Record<string, Buffer>;
  question: string | undefined;
  calls: ToolCall[];
  reason: string | undefined;
  progress: string | undefined;
}

export interface Attachments {
  data?: readonly unknown[];
  files?: Readonly<Record<string, Uint8Array>>;
}

/** Calls the agent with the a2ax command. Each call waits until the task ends or pauses, and gives it. */
export interface Client {
  readonly url: string;
  /** Starts a task, in the conversation of `after` if that is given. */
  send(text?: string, options?: Attachments & { after?: Task; wait?: boolean }): Promise<Task>;
  reply(task: Task, text?: string, options?: Attachments): Promise<Task>;
  /** Approves the task's tool calls, with other arguments for the only one if they are given. */
  approve(task: Task, changed?: Record<string, unknown>): Promise<Task>;
  deny(task: Task, reason: string): Promise<Task>;
  wait(task: Task): Promise<Task>;
  cancel(task: Task): Promise<Task>;
  /** Stops the server. */
  close(): Promise<void>;
}

/** Serves the agent on a free port, with its tasks in memory. `flags` are those of `a2ax serve`. */
export function serving(agent: Agent, options?: { flags?: readonly string[]; turns?: number }): Promise<Client>;
