import { randomUUID } from 'node:crypto';
import {
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import type { a2a } from '@a2ax/client';
import type { Question, Questions } from './questions';
import type { Resume } from './resume';
import { inState, settle, type Verdict } from './verdict';

export const FORGETFUL =
  'This agent keeps a task only from its first question to its end. An a2ax hub in front keeps all.';

/** Where a2ax's clients say which question they answer, by the microsecond of its status. */
const PAUSE_KEY = 'urn:a2ax:pause';

/** Starts the workflow, and resolves when it has responded or asked. */
export type Run = (message: a2a.Message, task: a2a.Task) => Promise<Verdict>;

/** A task that has taken a message, and the same task once it has ended or asked. */
export interface Turn {
  task: a2a.Task;
  settled: Promise<a2a.Task>;
}

/** A trigger's tasks. One lasts as long as the request that runs it, or else from its first question to its end. */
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
    const { question, isClaimed } = found(await this.questions.get(id));
    return isClaimed ? inState(question.task, 'TASK_STATE_WORKING') : question.task;
  }

  async cancel(id: string): Promise<a2a.Task> {
    const { question } = found(await this.questions.get(id));
    if (!(await this.questions.claim(question))) {
      throw new TaskNotCancelableError('The workflow is running. Its task can be canceled only at a question.');
    }
    const task = inState(question.task, 'TASK_STATE_CANCELED');
    await this.questions.holdClaim(question, this.resume(question.resumePath, { task }));
    await this.questions.remove(id);
    return task;
  }

  private async answer(id: string, answer: a2a.Message): Promise<Turn> {
    const { question } = found(await this.questions.get(id));
    if (answer.contextId && answer.contextId !== question.task.contextId) {
      throw new RequestMalformedError('The task belongs to another context than the message names.');
    }
    if (question.answerIds.includes(answer.messageId)) {
      const task = await this.get(id);
      return { task, settled: Promise.resolve(task) };
    }
    if (namesAnother(answer, question) || !(await this.questions.claim(question))) {
      throw new UnsupportedOperationError('That question has been answered. Read the task to see what it asks now.');
    }

    const task = inState(question.task, 'TASK_STATE_WORKING');
    const verdict = this.questions.holdClaim(question, this.resume(question.resumePath, { task, answer }));
    const settled = verdict.then(async (given) => {
      if (!given.resumePath) await this.questions.remove(id);
      return this.keepIfAsking(task, given, [...question.answerIds, answer.messageId]);
    });
    return { task, settled };
  }

  private async keepIfAsking(working: a2a.Task, verdict: Verdict, answerIds: string[]): Promise<a2a.Task> {
    const task = settle(working, verdict);
    if (verdict.resumePath) await this.questions.put({ task, resumePath: verdict.resumePath, answerIds });
    return task;
  }
}

function namesAnother({ metadata }: a2a.Message, { task }: Question): boolean {
  const named = metadata?.[PAUSE_KEY];
  return named !== undefined && named !== String(Date.parse(task.status.timestamp ?? '') * 1000);
}

function found<T>(kept: T | undefined): T {
  if (!kept) throw new TaskNotFoundError(FORGETFUL);
  return kept;
}
