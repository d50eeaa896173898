import { randomUUID } from 'node:crypto';
import { Task } from '@a2a-js/sdk';

/** What Respond to A2A tells the trigger. It is plain JSON, since in queue mode it crosses processes. */
export interface Verdict {
  outcome: string;
  /** The parts of each item, as A2A 1.0 JSON. */
  results: unknown[][];
}

const failure = (text: string): Verdict => ({ outcome: 'failed', results: [[{ text }]] });

/** Only Respond to A2A can complete a task. Whatever else n8n would answer is a failure. */
export function verdictOf(status: number, body: unknown): Verdict {
  const verdict = (body as { a2a?: Verdict } | undefined)?.a2a;
  if (status >= 400) return failure('The workflow failed. Its execution in n8n shows why.');
  if (!Array.isArray(verdict?.results)) return failure('The workflow ended before it reached Respond to A2A.');
  return verdict;
}

export function finish(task: Task, { outcome, results }: Verdict): Task {
  const completed = outcome === 'completed';
  const filled = results.filter((parts) => parts.length > 0);
  const reason = {
    messageId: randomUUID(),
    role: 'ROLE_AGENT',
    taskId: task.id,
    contextId: task.contextId,
    parts: filled.flat(),
  };
  const { status, artifacts } = Task.fromJSON({
    status: {
      state: completed ? 'TASK_STATE_COMPLETED' : outcome === 'rejected' ? 'TASK_STATE_REJECTED' : 'TASK_STATE_FAILED',
      message: completed || filled.length === 0 ? undefined : reason,
      timestamp: new Date().toISOString(),
    },
    artifacts: completed ? filled.map((parts) => ({ artifactId: randomUUID(), parts })) : [],
  });
  return { ...task, status, artifacts };
}
