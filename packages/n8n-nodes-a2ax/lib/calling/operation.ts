// Runs the client node's operation for one item.
import { A2AError, type a2a, CallError, type Client, type Outcome, read, type Watch } from '@a2ax/client';
import type { IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { type Credential, readCredential } from '../credential';
import { partsOfItem, withoutBytes } from '../parts';
import { connect } from './connect';
import { n8nFetch } from './http';
import { itemOf, stateOf } from './item';
import { decisionOf, questionToDecide } from './question';

const DEFAULT_TIMEOUT_SECONDS = 300;
const LONGEST_TIMEOUT_SECONDS = 7 * 24 * 3600;
const LONGEST_ERROR = 1000;
const UNSUCCESSFUL = ['failed', 'rejected', 'canceled'];

/** An item, or an error with as much of the item as is known. */
export interface Result {
  item: INodeExecutionData;
  error?: string;
}

export async function runOperation(context: IExecuteFunctions, index: number): Promise<Result> {
  const seconds = Number(context.getNodeParameter('options', index, {}).timeout ?? DEFAULT_TIMEOUT_SECONDS);
  if (!(seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS)) {
    throw new Error(`The timeout must be above 0 and at most ${LONGEST_TIMEOUT_SECONDS} seconds.`);
  }
  const credential: Credential = context.getNode().credentials?.a2aApi
    ? readCredential(await context.getCredentials('a2aApi', index))
    : { baseUrl: '' };

  const timeoutMs = Math.ceil(seconds * 1000);
  // The lower layers' limits are longer, so that the node's own is the one that is reported.
  const limitMs = timeoutMs + 1000;
  const client = await connect({
    agentUrl: field(context, index, 'agentUrl'),
    credential,
    fetch: n8nFetch(context, limitMs),
    timeoutMs: limitMs,
    blocks: field(context, index, 'operation') === 'send' && field(context, index, 'blocking') !== 'false',
  });
  const deadline = AbortSignal.timeout(timeoutMs);
  const signal = AbortSignal.any([deadline, context.getExecutionCancelSignal() ?? deadline]);
  const operation = new Operation(context, index, client, { signal, maxSilenceMs: limitMs });
  try {
    return await operation.run();
  } catch (cause) {
    const reason = deadline.aborted ? `No result within ${seconds} seconds.` : explain(cause as Error, credential);
    const seen = operation.seen();
    if (!seen?.task) return { item: { json: {} }, error: reason };
    const isIncomplete = cause instanceof A2AError && cause.code === 'incomplete';
    const hasEnded = isIncomplete || ['completed', ...UNSUCCESSFUL].includes(stateOf(seen));
    return {
      item: await itemOf(context, seen),
      error: hasEnded ? reason : `${reason} Task ${seen.task.id} may still be running: read it with Get Task.`,
    };
  } finally {
    client.close();
  }
}

function field(context: IExecuteFunctions, index: number, name: string): string {
  return String(context.getNodeParameter(name, index, '') ?? '').trim();
}

/** The error as a sentence, with what to do about it in n8n. */
function explain(error: Error, { secret }: Credential): string {
  const text = error.message.slice(0, LONGEST_ERROR);
  const sentence = text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith('.') ? '' : '.');
  if (error instanceof CallError && (error.status === 401 || error.status === 403 || error.code === 'token')) {
    return `${sentence} ${secret ? 'Check the A2A credential.' : 'Give the node an A2A credential.'}`;
  }
  if (!(error instanceof A2AError)) return sentence;
  if (error.code === 'no-card') return `${sentence} Check the agent URL.`;
  if (error.code === 'other-host') return `${sentence} If you trust it, make it the credential's Agent URL.`;
  if (error.code === 'no-interface') return `${sentence} An a2ax hub in front of it can translate.`;
  return sentence;
}

class Operation {
  private watch?: Watch;

  constructor(
    private readonly context: IExecuteFunctions,
    private readonly index: number,
    private readonly client: Client,
    private readonly waiting: { signal: AbortSignal; maxSilenceMs: number },
  ) {}

  /** The last that was seen of the task, so that an error can still say which task it was. */
  seen(): Outcome | undefined {
    return this.watch?.outcome();
  }

  async run(): Promise<Result> {
    const name = this.field('operation');
    switch (name) {
      case 'discover':
        return { item: { json: JSON.parse((await this.client.servedCard(this.waiting)).text) } };
      case 'getTask':
      case 'cancelTask': {
        const id = this.field('taskId');
        if (!id) throw new Error('The task ID is empty.');
        const contextId = this.field('contextId') || undefined;
        return this.taskResult(await this.client[name](id, { ...this.waiting, contextId }));
      }
      case 'answer':
        return this.answer();
      case 'stream':
        return this.stream();
      default:
        return this.send();
    }
  }

  private field(name: string): string {
    return field(this.context, this.index, name);
  }

  private async message(): Promise<a2a.Message> {
    const parts = await partsOfItem(this.context, this.index);
    if (parts.length === 0) throw new Error('The message is empty. Give it text, data or a binary field.');
    const ids = { contextId: this.field('contextId') || undefined, taskId: this.field('taskId') || undefined };
    return { messageId: crypto.randomUUID(), role: 'ROLE_USER', parts, ...ids };
  }

  private async send(): Promise<Result> {
    const message = await this.message();
    if (this.field('blocking') === 'false') return this.turnResult(await this.client.start(message, this.waiting));
    return this.sendAndWait(message);
  }

  private async sendAndWait(message: a2a.Message): Promise<Result> {
    this.watch = await this.client.watch(message, { ...this.waiting, streaming: false });
    return this.turnResult(await this.watch.finish());
  }

  private async stream(): Promise<Result> {
    const message = await this.message();
    this.watch = await this.client.watch(message, this.waiting);
    const events = [];
    for await (const event of this.watch) {
      // The watch of an answer opens with the task as it was, which would read as the same question again.
      const isOldPause = events.length === 0 && message.taskId && event.task?.status.state.endsWith('_REQUIRED');
      if (!isOldPause) events.push(withoutBytes(event));
    }
    const result = await this.turnResult(this.watch.outcome() as Outcome);
    Object.assign(result.item.json, { events, final: events.at(-1) });
    return result;
  }

  private async answer(): Promise<Result> {
    const question = questionToDecide(this.context, this.index);
    const decision = await decisionOf(this.context, this.index, question);
    const options = { ...this.waiting, contextId: question.contextId };
    const { message } = await this.client.resolve(question.taskId, decision, { ...options, question });
    if (message) return this.sendAndWait(message);
    // The agent has no word for a denial. Left paused, its task would come round a workflow's loop for ever.
    return this.taskResult(await this.client.cancelTask(question.taskId, options));
  }

  private async taskResult(task: a2a.Task): Promise<Result> {
    return { item: await itemOf(this.context, { task, reading: await read(task) }) };
  }

  /** What a message has led to. Unlike a task that is only read, one that has gone wrong fails the node. */
  private async turnResult(outcome: Outcome): Promise<Result> {
    const item = await itemOf(this.context, outcome);
    const { notUnderstood } = outcome.reading;
    if (notUnderstood) return { item, error: `The agent answered in a shape that A2A does not have: ${notUnderstood}` };
    if (!UNSUCCESSFUL.includes(stateOf(outcome))) return { item };
    const reason = String(item.json.text).slice(0, LONGEST_ERROR) || 'no reason given';
    return { item, error: `The task ended as ${stateOf(outcome)}: ${reason}` };
  }
}
