// From the core's reading of a task to the item that the node puts out.
import { type a2a, type Outcome, read } from '@a2ax/client';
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
  const files = filesOf(outcome, parts);
  const json = {
    text: await textOf(outcome, parts, files),
    data: dataOf(parts),
    state: stateOf(outcome),
    contextId: (task ?? message).contextId ?? '',
    ...(task ? { taskId: task.id, task: withoutBytes(task) } : { message: withoutBytes(message) }),
    ...(task && reading.question && { question: questionOf(task, reading.question) }),
  };
  return { json, ...(await binaryOf(context, files)) };
}

const bytesOf = ({ raw = '' }: a2a.Part): Buffer => Buffer.from(raw, 'base64');

/**
 * The core's files that came as bytes, with those of the result before those of progress messages. Workflows pick a
 * binary field by its number, which neither a preview nor a text with a file name must shift.
 */
function filesOf({ task, reading }: Outcome, parts: a2a.Part[]): a2a.Part[] {
  const earlier = (task?.history ?? []).flatMap((message) => (message.role === 'ROLE_AGENT' ? message.parts : []));
  const chunks = [...parts, ...earlier]
    .filter((part) => 'raw' in part)
    .map((part) => ({ filename: part.filename, bytes: bytesOf(part) }));
  const placed = reading.files.map((file) => {
    const whole = bytesOf(file);
    const place = chunks.findIndex(
      ({ filename, bytes }) => filename === file.filename && bytes.equals(whole.subarray(0, bytes.length)),
    );
    return { file, place };
  });
  return placed
    .filter(({ place }) => place >= 0)
    .sort((one, other) => one.place - other.place)
    .map(({ file }) => file);
}

async function textOf(outcome: Outcome, parts: a2a.Part[], files: a2a.Part[]): Promise<string> {
  const { question, reason, answer, progress } = outcome.reading;
  const instead = question?.question ?? reason;
  if (instead) return instead;
  if (!answer) return progress ?? '';
  if (parts.some(({ text }) => text)) return answer;
  // The core spells out an answer of data or a file alone. An item has those in fields of their own.
  const isFile = files.length === 1 && files.some((file) => bytesOf(file).toString() === answer);
  return isFile || (await isData(outcome, parts)) ? '' : answer;
}

async function isData({ task, message }: Outcome, parts: a2a.Part[]): Promise<boolean> {
  const spellings = new Set(dataOf(parts).map((data) => JSON.stringify(data)));
  if (spellings.size === 0) return false;
  // The core keeps the agent's spelling of JSON. Read again, the answer has JavaScript's.
  const { answer } = await read(task ?? message);
  return answer.split('\n').every((line) => spellings.has(line));
}
