import { createHash, randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { a2a } from '@a2ax/client';

const RENEW_CLAIM_MS = 10_000;
const CLAIM_LASTS_MS = 60_000;

/** A paused task, and the way to the execution that waits for its answer. */
export interface Question {
  task: a2a.Task;
  /** It holds the execution's token, so it is a secret. */
  resumePath: string;
  /** The ids of the task's earlier answers, so that one that is sent twice does not answer the next question too. */
  answerIds: string[];
}

/**
 * The questions of one trigger's tasks, in n8n's own folder. A task has a folder with its latest question, and a
 * claim for each question that was answered. Only the holder of the latest claim writes there.
 *
 * A workflow's static data would lose some: each execution writes all of it back, over what the others wrote.
 */
export class Questions {
  private readonly root = join(process.env.N8N_USER_FOLDER ?? homedir(), '.n8n', 'a2a-questions');

  constructor(private readonly triggerId: string) {}

  async put(question: Question): Promise<void> {
    const folder = this.folderOf(question.task.id);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(join(folder, 'draft'), JSON.stringify(question), { mode: 0o600, flush: true });
    await rename(join(folder, 'draft'), join(folder, 'question.json'));
  }

  /** A task's latest question, and whether the workflow is at work on an answer to it. */
  async get(taskId: string): Promise<{ question: Question; isClaimed: boolean } | undefined> {
    const text = await readFile(join(this.folderOf(taskId), 'question.json'), 'utf8').catch(unless('ENOENT'));
    if (text === undefined) return undefined;
    const question = JSON.parse(text) as Question;
    const claim = await stat(this.claimOf(question)).catch(unless('ENOENT'));
    // n8n stopped while the workflow ran, so nobody will hear how that ends.
    if (claim && Date.now() - claim.mtimeMs > CLAIM_LASTS_MS) return undefined;
    return { question, isClaimed: claim !== undefined };
  }

  /** Takes the right to answer this very question. Of several callers, only one gets it. */
  async claim(question: Question): Promise<boolean> {
    const claiming = writeFile(this.claimOf(question), '', { flag: 'wx' }).then(() => true);
    return (await claiming.catch(unless('EEXIST', 'ENOENT'))) ?? false;
  }

  /** Renews a claim for as long as the work lasts, and gives it up if the work fails. */
  async holdClaim<T>(question: Question, work: Promise<T>): Promise<T> {
    const path = this.claimOf(question);
    // The next renewal makes up for one that fails.
    const renewal = setInterval(() => utimes(path, new Date(), new Date()).catch(() => {}), RENEW_CLAIM_MS);
    try {
      return await work;
    } catch (error) {
      await rm(path, { force: true });
      throw error;
    } finally {
      clearInterval(renewal);
    }
  }

  async remove(taskId: string): Promise<void> {
    // All at once, or the question could be claimed again after its claim has gone.
    const removed = join(this.root, randomUUID());
    await rename(this.folderOf(taskId), removed).catch(unless('ENOENT'));
    await rm(removed, { recursive: true, force: true });
  }

  private folderOf(taskId: string): string {
    return join(this.root, createHash('sha256').update(`${this.triggerId}\n${taskId}`).digest('hex'));
  }

  private claimOf({ task, answerIds }: Question): string {
    return join(this.folderOf(task.id), `claim-${answerIds.length}`);
  }
}

function unless(...expected: string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (!expected.includes(error.code ?? '')) throw error;
  };
}
