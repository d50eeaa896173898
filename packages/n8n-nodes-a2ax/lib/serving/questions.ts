import { createHash, randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { a2a } from '@a2ax/client';

/** A paused task, and the way to the execution that waits for its answer. */
export interface OpenQuestion {
  task: a2a.Task;
  /** It holds the execution's token, so it is a secret. */
  resumePath: string;
  /** The ids of the task's earlier answers, so that one that is sent twice does not answer the next question too. */
  answerIds: string[];
}

/**
 * The open questions of one trigger, a file each in n8n's own folder.
 *
 * A workflow's static data would lose some: each execution writes all of it back, over what the others wrote.
 */
export class Questions {
  private readonly folder = join(process.env.N8N_USER_FOLDER ?? homedir(), '.n8n', 'a2a-questions');

  constructor(private readonly triggerId: string) {}

  async put(question: OpenQuestion): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const draft = join(this.folder, randomUUID());
    await writeFile(draft, JSON.stringify(question), { mode: 0o600, flush: true });
    await rename(draft, this.pathOf(question.task.id));
  }

  get(taskId: string): Promise<OpenQuestion | undefined> {
    return read(this.pathOf(taskId)).catch(unlessMissing);
  }

  /** Removes a question and gives it. Of several callers, only one gets it. */
  async take(taskId: string): Promise<OpenQuestion | undefined> {
    const taken = join(this.folder, randomUUID());
    const question = await rename(this.pathOf(taskId), taken).then(() => read(taken), unlessMissing);
    await rm(taken, { force: true });
    return question;
  }

  private pathOf(taskId: string): string {
    return join(this.folder, `${createHash('sha256').update(`${this.triggerId}\n${taskId}`).digest('hex')}.json`);
  }
}

const read = async (path: string): Promise<OpenQuestion> => JSON.parse(await readFile(path, 'utf8'));

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}
