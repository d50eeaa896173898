// From the core's reading of a task to the item that the node puts out.
import type { a2a, Outcome } from '@a2ax/client';
import type { IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { binaryOf, dataOf, withoutBytes } from '../parts';
import { questionOf } from './question';

/** The state as people write it, such as `input-required`. A direct message counts as `completed`. */
export function stateOf({ task }: Outcome): string {
  return task ? task.status.state.replace('TASK_STATE_', '').toLowerCase().replace('_', '-') : 'completed';
}

export async function itemOf(context: IExecuteFunctions, outcome: Outcome): Promise<INodeExecutionData> {
  const { task, message, reading } = outcome;
  const parts = task
    ? [...(task.artifacts ?? []), task.status.message].flatMap((one) => one?.parts ?? [])
    : message.parts;
  const json = {
    text: textOf(outcome, parts),
    data: dataOf(parts),
    state: stateOf(outcome),
    contextId: (task ?? message).contextId ?? '',
    ...(task ? { taskId: task.id, task: withoutBytes(task) } : { message: withoutBytes(message) }),
    ...(task && reading.question && { question: questionOf(task, reading.question) }),
  };
  // To the core, text or data with a file name is a file too. Here it would shift the numbers of the binary fields.
  const inJson = new Set(parts.filter((part) => 'text' in part || 'data' in part).map(({ filename }) => filename));
  const files = reading.files.filter(({ filename }) => !filename || !inJson.has(filename));
  return { json, ...(await binaryOf(context, files)) };
}

function textOf({ task, reading }: Outcome, parts: a2a.Part[]): string {
  const instead = reading.question?.question ?? reading.reason;
  if (instead) return instead;
  // The core spells out an answer of data or a file alone. An item has those in fields of their own.
  const said = (task?.history ?? []).flatMap((message) => (message.role === 'ROLE_AGENT' ? message.parts : []));
  const hasText = [...parts, ...said].some(({ text }) => text);
  const hasOther = parts.some((part) => 'data' in part || 'raw' in part);
  if (hasOther && !hasText) return '';
  return reading.answer || (reading.progress ?? '');
}
