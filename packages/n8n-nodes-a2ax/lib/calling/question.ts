// A paused task's question as an item has it, and the decision that a later node makes about it.
import type { a2a, Decision, OpenQuestion } from '@a2ax/client';
import type { IExecuteFunctions } from 'n8n-workflow';
import { parseJson, partsOfItem } from '../parts';

/** It is all that Answer Question needs, so it can be stored and decided in another execution. */
export interface Question {
  taskId: string;
  contextId?: string;
  text: string;
  data: unknown[];
  calls: { id: string; name: string; arguments: unknown }[];
  abilities: OpenQuestion['abilities'];
  /** The core's own record, with which it tells this question from the task's next. */
  saved: string;
}

export function questionOf(task: a2a.Task, { asked, abilities, saved }: OpenQuestion): Question {
  return {
    taskId: task.id,
    contextId: task.contextId,
    text: asked.text,
    data: asked.data.map((json) => JSON.parse(json)),
    calls: asked.calls.map((call) => ({ ...call, arguments: JSON.parse(call.arguments ?? 'null') })),
    abilities,
    saved,
  };
}

export function questionToDecide(context: IExecuteFunctions, index: number): Question {
  const given = context.getNodeParameter('question', index, '') || null;
  const question = parseJson(given, 'The Question field') as Partial<Question> | null;
  if (typeof question?.taskId !== 'string' || typeof question.saved !== 'string' || !Array.isArray(question.calls)) {
    throw new Error('The Question field holds no question. Give it the whole "question" of an A2A node\'s result.');
  }
  return question as Question;
}

export async function decisionOf(context: IExecuteFunctions, index: number, question: Question): Promise<Decision> {
  const decision = context.getNodeParameter('decision', index);
  switch (decision) {
    case 'approve':
      return { action: 'approve', arguments: editsOf(context.getNodeParameter('arguments', index, ''), question) };
    case 'deny':
      return { action: 'deny', reason: String(context.getNodeParameter('reason', index, '') ?? '') };
    case 'answer':
      return { action: 'answer', message: await partsOfItem(context, index) };
    default:
      throw new Error(`The decision must be approve, deny or answer, and is ${JSON.stringify(decision)}.`);
  }
}

function editsOf(given: unknown, { calls }: Question): Record<string, { data: unknown }> {
  if (typeof given === 'string' && given.trim() === '') return {};
  // An expression that finds nothing must not approve the very arguments that it was to replace.
  const edits = [parseJson(given, 'Changed Arguments') ?? []].flat();
  if (edits.length === 0 || edits.length !== calls.length) {
    throw new Error(`Changed Arguments needs one object for each of the question's ${calls.length} tool calls.`);
  }
  return Object.fromEntries(calls.map(({ id }, at) => [id, { data: edits[at] }]));
}
