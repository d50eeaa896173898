// What belongs to pi alone: its settings, its conversations, and the tasks whose end it has yet to announce.
import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getAgentDir } from '@earendil-works/pi-coding-agent';

const isAbsent = (error: unknown): boolean => (error as NodeJS.ErrnoException).code === 'ENOENT';

/** Records in private files, one each, so that several pi processes never overwrite each other's. */
class Records<T> {
  private readonly kind: string;

  constructor(kind: string) {
    this.kind = kind;
  }

  get(key: string): T | undefined {
    return read(this.path(key));
  }

  all(): T[] {
    const names = readdirSync(this.folder()).filter((name) => name.endsWith('.json'));
    return names.flatMap((name) => read<T>(join(this.folder(), name)) ?? []);
  }

  set(key: string, value: T): void {
    const draft = join(this.folder(), randomUUID());
    writeFileSync(draft, JSON.stringify(value), { mode: 0o600, flush: true });
    renameSync(draft, this.path(key));
  }

  /** Whether it was there. Of several processes that delete a record, one gets true. */
  delete(key: string): boolean {
    const taken = join(this.folder(), randomUUID());
    try {
      renameSync(this.path(key), taken);
    } catch (error) {
      if (isAbsent(error)) return false;
      throw error;
    }
    rmSync(taken);
    return true;
  }

  private folder(): string {
    const folder = join(getAgentDir(), 'a2ax', this.kind);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  private path(key: string): string {
    return join(this.folder(), `${createHash('sha256').update(key).digest('hex').slice(0, 32)}.json`);
  }
}

function read<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, 'utf8')) as T;
  } catch (cause) {
    if (isAbsent(cause)) return undefined;
    throw new Error(`Cannot read ${path}: ${(cause as Error).message}. Delete the file.`, { cause });
  }
}

export interface Conversation {
  agent: string;
  contextId: string;
  usedAt: number;
}

export interface Awaited {
  agent: string;
  taskId: string;
}

export const settings = new Records<string>('settings');
export const conversations = new Records<Conversation>('conversations');
export const awaited = new Records<Awaited>('awaited');
