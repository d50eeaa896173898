import { randomUUID } from 'node:crypto';
import { RequestMalformedError, TaskNotFoundError } from '@a2a-js/sdk/errors';
import type { a2a } from '@a2ax/client';
import type { OpenQuestion, Questions } from './questions';
import type { Resume, Resumption } from './resume';
import { inState, settle, type Verdict } from './verdict';

export const FORGETFUL = 'This agent keeps a task only while it waits for an answer. An a2ax hub in front keeps all.';

/** Starts the workflow, and resolves when it has responded or asked. */
export type Run = (message: a2a.Message, task: a2a.Task) => Promise<Verdict>;

/** A task that has taken a message, and the same task once it has ended or asked. */
export interface Turn {
  task: a2a.Task;
  settled: Promise<a2a.Task>;
}

/** A trigger's tasks. One lasts as long as the request that runs it, and between requests as an open question. */
export class Tasks {
  constructor(
    private readonly questions: Questions,
    private readonly run: Run,
    private readonly resume: Resume,
  ) {}

  async send(message: a2a.Message): Promise<Turn> {
    if (message.taskId) return this.answer(message.taskId, message);
    const task = inState({ id: randomUUID(), contextId: message.contextId || randomUUID() }, 'TASK_STATE_WORKING');
    return { task, settled: this.run(message, task).then((verdict) => this.keepIfAsking(task, verdict, [])) };
  }

  async get(id: string): Promise<a2a.Task> {
    return found(await this.questions.get(id)).task;
  }

  async cancel(id: string): Promise<a2a.Task> {
    const question = found(await this.questions.take(id));
    const task = inState(question.task, 'TASK_STATE_CANCELED');
    await this.deliver(question, { task });
    return task;
  }

  private async answer(id: string, answer: a2a.Message): Promise<Turn> {
    const open = found(await this.questions.get(id));
    if (answer.contextId && answer.contextId !== open.task.contextId) {
      throw new RequestMalformedError('The task belongs to another context than the message names.');
    }
    if (open.answerIds.includes(answer.messageId)) return { task: open.task, settled: Promise.resolve(open.task) };

    const question = found(await this.questions.take(id));
    const task = inState(question.task, 'TASK_STATE_WORKING');
    const answerIds = [...question.answerIds, answer.messageId];
    const verdict = this.deliver(question, { task, answer });
    return { task, settled: verdict.then((given) => this.keepIfAsking(task, given, answerIds)) };
  }

  private async deliver(question: OpenQuestion, resumption: Resumption): Promise<Verdict> {
    try {
      return await this.resume(question.resumePath, resumption);
    } catch (error) {
      await this.questions.put(question);
      throw error;
    }
  }

  private async keepIfAsking(working: a2a.Task, verdict: Verdict, answerIds: string[]): Promise<a2a.Task> {
    const task = settle(working, verdict);
    if (verdict.resumePath) await this.questions.put({ task, resumePath: verdict.resumePath, answerIds });
    return task;
  }
}

function found(question: OpenQuestion | undefined): OpenQuestion {
  if (!question) throw new TaskNotFoundError(FORGETFUL);
  return question;
}
