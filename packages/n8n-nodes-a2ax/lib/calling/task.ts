// What a task's events add up to, and what its state means.
import {
  type Artifact,
  type Message,
  type Part,
  Role,
  type StreamResponse,
  Task,
  TaskState,
  taskStateToJSON,
} from '@a2a-js/sdk';
import { textOf } from '../parts';

export type Answer = Task | Message;

const UNSUCCESSFUL = ['failed', 'rejected', 'canceled'];
const PAUSED = ['input-required', 'auth-required'];

export const isTask = (answer: Answer): answer is Task => !('messageId' in answer);

/** The state as people write it, such as `input-required`. A direct message counts as `completed`. */
export function stateOf(answer: Answer): string {
  if (!isTask(answer)) return 'completed';
  const name = taskStateToJSON(answer.status?.state ?? TaskState.TASK_STATE_UNSPECIFIED);
  return name.replace('TASK_STATE_', '').toLowerCase().replace('_', '-');
}

export const isUnsuccessful = (answer: Answer): boolean => UNSUCCESSFUL.includes(stateOf(answer));
export const isFinished = (answer: Answer): boolean => stateOf(answer) === 'completed' || isUnsuccessful(answer);
export const isSettled = (answer: Answer): boolean => isFinished(answer) || PAUSED.includes(stateOf(answer));

export function partsOf(answer: Answer): Part[] {
  if (!isTask(answer)) return answer.parts;
  return [...answer.artifacts.flatMap(({ parts }) => parts), ...(answer.status?.message?.parts ?? [])];
}

/** The result, or else what the agent last said. A question or the reason for a failure comes before any result. */
export function answerText(answer: Answer): string {
  if (!isTask(answer)) return textOf(answer.parts);
  // fasta2a puts what it says into the history, and never into the status.
  const last = answer.history.at(-1);
  const note = textOf((answer.status?.message ?? (last?.role === Role.ROLE_AGENT ? last : undefined))?.parts ?? []);
  const result = answer.artifacts
    .map(({ parts }) => textOf(parts))
    .filter(Boolean)
    .join('\n');
  return isSettled(answer) && stateOf(answer) !== 'completed' ? note || result : result || note;
}

/** The streamed artifacts that a later snapshot lacks, or has just a piece of. Some agents keep only a last chunk, or nothing. */
export function missingFrom(snapshot: Task, streamed: Answer | undefined): Artifact[] {
  if (!streamed || !isTask(streamed) || streamed.id !== snapshot.id) return [];
  const kept = new Map(snapshot.artifacts.map(({ artifactId, parts }) => [artifactId, parts]));
  return streamed.artifacts.filter(({ artifactId, parts }) => {
    const theirs = kept.get(artifactId);
    if (!theirs || (theirs.length === 0 && parts.length > 0)) return true;
    // A single part may be a draft that the agent has since replaced.
    return parts.length > 1 && theirs.length < parts.length && textOf(theirs).length < textOf(parts).length;
  });
}

/** Applies one event. It changes `answer` in place, so that a long stream takes linear time, but never the event. */
export function fold(answer: Answer | undefined, { payload }: StreamResponse): Answer | undefined {
  if (!payload) return answer;
  if (payload.$case === 'message') {
    if (!answer) return { ...payload.value, parts: [...payload.value.parts] };
    // Some agents stream their answer as one message for each token.
    if (isTask(answer)) answer.history.push(payload.value);
    else payload.value.parts.forEach((part) => answer.parts.push(part));
    return answer;
  }
  if (payload.$case === 'task') {
    const streamed = missingFrom(payload.value, answer);
    const ids = new Set(streamed.map(({ artifactId }) => artifactId));
    const others = payload.value.artifacts.filter(({ artifactId }) => !ids.has(artifactId));
    return {
      ...payload.value,
      history: [...payload.value.history],
      artifacts: [...streamed, ...others.map((artifact) => ({ ...artifact, parts: [...artifact.parts] }))],
    };
  }
  const { taskId, contextId } = payload.value;
  const task = answer && isTask(answer) ? answer : Task.fromJSON({ id: taskId, contextId });
  if (payload.$case === 'statusUpdate') {
    // An agent may give its answer while it works, and then end without a word.
    const said = isSettled(task) ? undefined : task.status?.message;
    if (said && said.messageId !== task.history.at(-1)?.messageId) task.history.push(said);
    task.status = payload.value.status;
  } else if (payload.value.artifact) {
    const { artifact, append } = payload.value;
    const known = task.artifacts.findLast(({ artifactId }) => artifactId === artifact.artifactId);
    if (!known) task.artifacts.push({ ...artifact, parts: [...artifact.parts] });
    else if (append) artifact.parts.forEach((part) => known.parts.push(part));
    else Object.assign(known, artifact, { parts: [...artifact.parts] });
  }
  return task;
}
