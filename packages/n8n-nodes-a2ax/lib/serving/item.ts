import type { a2a } from '@a2ax/client';
import type { INodeExecutionData, IWebhookFunctions } from 'n8n-workflow';
import { binaryOf, dataOf, withoutBytes } from '../parts';

/** A caller's message as the workflow gets it, be it the first or an answer. */
export async function itemOf(
  context: IWebhookFunctions,
  message: a2a.Message,
  task: a2a.Task,
): Promise<INodeExecutionData> {
  const fields = {
    text: message.parts.flatMap(({ text }) => text ?? []).join('\n'),
    data: dataOf(message.parts),
    taskId: task.id,
    contextId: task.contextId,
    message: withoutBytes(message),
    task: withoutBytes(task),
  };
  return { json: { a2a: fields }, ...(await binaryOf(context, message.parts)) };
}
