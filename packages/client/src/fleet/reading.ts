// What a task or a direct reply says, whichever framework its agent is written in.

import type * as wire from '../wire.js';
import type * as a2a from './a2a.js';
import { attempt, loadCore } from './core.js';

/** What a paused task asks. It is plain JSON, so it can be stored and decided by another process. */
export interface OpenQuestion {
  /** Names this one pause. A second question has another. */
  id: string;
  need: wire.Need;
  /** The agent's words, with a line for each call. */
  question: string;
  asked: wire.Question;
  abilities: wire.Abilities;
  /** All of it, for `Client.resolve`. Its form is the core's own. */
  saved: string;
}

export interface Reading {
  /** The answer, wherever the agent has put it. */
  answer: string;
  /** The data that came beside the answer's text. */
  data: unknown[];
  /** Each has `raw` or `url`. Chunks are joined. */
  files: a2a.Part[];
  /** The model's reasoning. */
  thoughts: string;
  /** What a running task last said about its work. */
  progress: string | null;
  /** Why the task failed, was rejected or was canceled. */
  reason: string | null;
  /** Set if the agent finished with content in a shape that A2A does not have. It is the start of that. */
  notUnderstood: string | null;
  question: OpenQuestion | null;
}

/** What a message has led to: a task, or a direct reply. */
export type Outcome =
  | { task: a2a.Task; message?: undefined; reading: Reading }
  | { message: a2a.Message; task?: undefined; reading: Reading };

/** Reads any task or message, in any version of A2A. */
export async function read(value: a2a.Task | a2a.Message): Promise<Reading> {
  const core = await loadCore();
  return JSON.parse(attempt(() => core.read(JSON.stringify(value)))) as Reading;
}

/** The text of some parts, joined as it came. For a task's answer, use `read`. */
export function partsText(holder: { parts: a2a.Part[] }): string {
  return holder.parts.map((part) => part.text ?? '').join('');
}
