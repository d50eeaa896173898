import { setTimeout as sleep } from 'node:timers/promises';
import {
  CancelTaskRequest,
  GetTaskRequest,
  type Message,
  SendMessageRequest,
  type StreamResponse,
  type Task,
} from '@a2a-js/sdk';
import type { Client } from '@a2a-js/sdk/client';
import { A2AError } from '@a2a-js/sdk/errors';
import { type Answer, fold, isFinished, isSettled, isTask, isUnsuccessful, missingFrom } from './task';

const FIRST_POLL_MS = 100;
const SLOWEST_POLL_MS = 2000;
const FAILED_POLLS_IN_A_ROW = 5;
const POLLS_AFTER_CANCEL = 5;

/** One operation on one agent. A message is sent once, whatever happens: only reads are repeated. */
export class Call {
  /** The last that was seen of the task, so that an error can still say which task it was. */
  answer?: Answer;
  readonly events: StreamResponse[] = [];

  constructor(
    private readonly client: Client,
    private readonly signal: AbortSignal,
  ) {}

  async send(message: Message, blocking: boolean): Promise<Answer> {
    this.answer = await this.client.sendMessage(request(message, blocking));
    // fasta2a answers at once, whatever it is asked.
    return blocking ? this.poll(this.answer, isSettled) : this.answer;
  }

  async stream(message: Message): Promise<Answer> {
    let broken = false;
    try {
      for await (const event of this.client.sendMessageStream(request(message, true))) {
        this.events.push(event);
        this.answer = fold(this.answer, event);
        // @a2a-js/sdk 1.x holds the stream of a paused task open. A snapshot may show the pause just answered.
        if (!this.answer || !isTask(this.answer)) continue;
        const isCurrent = event.payload?.$case === 'statusUpdate' || !message.taskId;
        if (isCurrent ? isSettled(this.answer) : isFinished(this.answer)) break;
      }
    } catch (error) {
      if (this.signal.aborted || !this.answer || !isTask(this.answer)) throw error;
      broken = true;
    }
    const streamed = this.answer;
    if (!streamed) throw new Error('The agent closed the stream without an answer. It may have started the work.');
    if (!isTask(streamed) || (isSettled(streamed) && !broken)) return streamed;

    const task = await this.poll(streamed, (seen) => seen !== streamed && isSettled(seen));
    if (!isTask(task)) return task;
    const last: StreamResponse = { payload: { $case: 'task', value: task } };
    this.events.push(last);
    if (isUnsuccessful(task) || missingFrom(task, streamed).length === 0) return task;
    this.answer = fold(streamed, last);
    throw new Error('The stream broke and the agent did not keep what it had sent, so the output may be incomplete.');
  }

  async get(id: string): Promise<Task> {
    return (this.answer = await this.client.getTask(GetTaskRequest.fromJSON({ id })));
  }

  async cancel(id: string): Promise<Answer> {
    this.answer = await this.client.cancelTask(CancelTaskRequest.fromJSON({ id }));
    // fasta2a answers with the state from before the cancel.
    return this.poll(this.answer, (seen, polls) => isFinished(seen) || polls >= POLLS_AFTER_CANCEL);
  }

  private async poll(from: Answer, done: (seen: Answer, polls: number) => boolean): Promise<Answer> {
    let seen = from;
    for (let polls = 0, failures = 0; isTask(seen) && !done(seen, polls); polls += 1) {
      await sleep(Math.min(FIRST_POLL_MS * 2 ** polls, SLOWEST_POLL_MS), undefined, { signal: this.signal });
      try {
        seen = await this.get(seen.id);
        failures = 0;
      } catch (error) {
        failures += 1;
        if (error instanceof A2AError || failures === FAILED_POLLS_IN_A_ROW) throw error;
      }
    }
    return seen;
  }
}

function request(message: Message, blocking: boolean): SendMessageRequest {
  return { ...SendMessageRequest.fromJSON({ configuration: { returnImmediately: !blocking } }), message };
}
