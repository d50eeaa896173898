import { randomUUID } from 'node:crypto';
import type { a2a } from '@a2ax/client';

/** What Respond to A2A or Ask A2A Caller tells the trigger. It is plain JSON, since in queue mode it crosses processes. */
export interface Verdict {
  outcome: string;
  /** The parts of each item. */
  results: a2a.Part[][];
  /** Where the answer to a question goes. */
  resumePath?: string;
}

export const failure = (text: string): Verdict => ({ outcome: 'failed', results: [[{ text }]] });

/** Only those two nodes can complete or pause a task. Whatever else n8n would answer is a failure. */
export function verdictOf(status: number, body: unknown): Verdict {
  const verdict = (body as { a2a?: Verdict } | undefined)?.a2a;
  if (status >= 400) return failure('The workflow failed. Its execution in n8n shows why.');
  if (!Array.isArray(verdict?.results)) return failure('The workflow ended before it reached Respond to A2A.');
  return verdict;
}

export function inState({ id, contextId }: Pick<a2a.Task, 'id' | 'contextId'>, state: a2a.TaskState): a2a.Task {
  return { id, contextId, status: { state, timestamp: new Date().toISOString() } };
}

/** The task as the verdict leaves it. */
export function settle(task: a2a.Task, verdict: Verdict): a2a.Task {
  const settled = inState(task, stateOf(verdict));
  const filled = verdict.results.filter((parts) => parts.length > 0);
  if (verdict.outcome === 'completed') {
    settled.artifacts = filled.map((parts) => ({ artifactId: randomUUID(), parts }));
  } else if (filled.length > 0) {
    const ids = { messageId: randomUUID(), taskId: task.id, contextId: task.contextId };
    settled.status.message = { ...ids, role: 'ROLE_AGENT', parts: filled.flat() };
  }
  return settled;
}

function stateOf({ outcome, resumePath }: Verdict): a2a.TaskState {
  if (resumePath) return 'TASK_STATE_INPUT_REQUIRED';
  if (outcome === 'completed') return 'TASK_STATE_COMPLETED';
  return outcome === 'rejected' ? 'TASK_STATE_REJECTED' : 'TASK_STATE_FAILED';
}
