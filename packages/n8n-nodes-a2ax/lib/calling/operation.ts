// Runs the client node's operation for one item.
import { randomUUID } from 'node:crypto';
import { Message, StreamResponse, Task } from '@a2a-js/sdk';
import type { IDataObject, IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { type Credential, readCredential } from '../credential';
import { binaryOf, dataOf, partsOfItem, withoutBytes } from '../parts';
import { parseUrl } from './address';
import { Call } from './call';
import { connect, fetchCard } from './discovery';
import { n8nHttp } from './http';
import { link } from './link';
import { type Answer, answerText, isFinished, isTask, isUnsuccessful, partsOf, stateOf } from './task';

const DEFAULT_TIMEOUT_SECONDS = 300;
const LONGEST_TIMEOUT_SECONDS = 7 * 24 * 3600;
const LONGEST_ERROR = 1000;

/** An item, or an error with as much of the item as is known. */
export interface Result {
  item: INodeExecutionData;
  error?: string;
}

export async function runOperation(context: IExecuteFunctions, index: number): Promise<Result> {
  const field = (name: string): string => String(context.getNodeParameter(name, index, '') ?? '').trim();
  const operation = field('operation');
  const seconds = Number(context.getNodeParameter('options', index, {}).timeout ?? DEFAULT_TIMEOUT_SECONDS);
  if (!(seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS)) {
    throw new Error(`The timeout must be above 0 and at most ${LONGEST_TIMEOUT_SECONDS} seconds.`);
  }

  const credential: Credential = context.getNode().credentials?.a2aApi
    ? readCredential(await context.getCredentials('a2aApi', index))
    : { baseUrl: '' };
  const base = parseUrl(field('agentUrl') || credential.baseUrl, 'agent URL, of the node or of its credential,');
  // n8n's editor picks an existing credential for a new node by itself, be it another agent's or a trigger's.
  if (credential.secret && !credential.baseUrl) {
    throw new Error("The credential's secret was not sent. Fill in its Agent URL, to say which host it is for.");
  }
  const named = credential.secret ? parseUrl(credential.baseUrl, "credential's agent URL") : base;

  const timeoutMs = Math.ceil(seconds * 1000);
  const deadline = AbortSignal.timeout(timeoutMs);
  const signal = AbortSignal.any([deadline, context.getExecutionCancelSignal() ?? deadline]);
  const fetchImpl = link(n8nHttp(context, signal, timeoutMs), named, credential.secret);

  let call: Call | undefined;
  try {
    const card = await fetchCard(base, fetchImpl);
    if (operation === 'discover') return { item: { json: card as unknown as IDataObject } };
    call = new Call(await connect(card, base, fetchImpl), signal);

    if (operation === 'getTask' || operation === 'cancelTask') {
      const id = field('taskId');
      if (!id) throw new Error('The task ID is empty.');
      return { item: await itemOf(context, await (operation === 'getTask' ? call.get(id) : call.cancel(id))) };
    }

    const parts = await partsOfItem(context, index);
    if (parts.length === 0) throw new Error('The message is empty. Give it text, data or a binary field.');
    const ids = { messageId: randomUUID(), contextId: field('contextId'), taskId: field('taskId') };
    const message = { ...Message.fromJSON({ ...ids, role: 'ROLE_USER' }), parts };
    const answer = await (operation === 'stream'
      ? call.stream(message)
      : call.send(message, field('blocking') !== 'false'));
    const item = await itemOf(context, answer);
    if (operation === 'stream') {
      const events = call.events.map((event) => withoutBytes(StreamResponse.toJSON(event)));
      Object.assign(item.json, { events, final: events.at(-1) });
    }
    if (!isUnsuccessful(answer)) return { item };
    return {
      item,
      error: `The task ended as ${stateOf(answer)}: ${answerText(answer).slice(0, LONGEST_ERROR) || 'no reason given'}`,
    };
  } catch (cause) {
    const reason = deadline.aborted
      ? `No result within ${seconds} seconds.`
      : (cause as Error).message.slice(0, LONGEST_ERROR);
    const seen = call?.answer;
    if (!seen || !isTask(seen)) return { item: { json: {} }, error: reason };
    return {
      item: await itemOf(context, seen),
      error: isFinished(seen) ? reason : `${reason} Task ${seen.id} may still be running: read it with Get Task.`,
    };
  }
}

async function itemOf(context: IExecuteFunctions, answer: Answer): Promise<INodeExecutionData> {
  const parts = partsOf(answer);
  const whole = isTask(answer)
    ? { taskId: answer.id, task: withoutBytes(Task.toJSON(answer)) }
    : { message: withoutBytes(Message.toJSON(answer)) };
  return {
    json: {
      text: answerText(answer),
      data: dataOf(parts),
      state: stateOf(answer),
      contextId: answer.contextId,
      ...whole,
    },
    ...(await binaryOf(context, parts)),
  };
}
