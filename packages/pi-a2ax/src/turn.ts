// What the events of `a2ax stream -o jsonl` add up to. a2ax has already made them A2A 1.0, without gaps or repeats.

interface Part {
  text?: string;
  data?: unknown;
  raw?: string;
  url?: string;
  filename?: string;
}

interface Message {
  role?: string;
  contextId?: string;
  parts?: Part[];
}

interface Artifact {
  artifactId: string;
  parts?: Part[];
}

interface Status {
  state?: string;
  message?: Message;
}

interface Task {
  id: string;
  contextId?: string;
  status?: Status;
  artifacts?: Artifact[];
  history?: Message[];
}

export interface Event {
  task?: Task;
  message?: Message;
  statusUpdate?: { status?: Status };
  artifactUpdate?: { artifact: Artifact; append?: boolean };
}

const PAUSED = ['input-required', 'auth-required'];
const ENDED = ['completed', 'failed', 'rejected', 'canceled'];

/** Data counts as text, and a file as its name. */
function words(parts: Part[] = []): string {
  const word = ({ text, data, url, filename }: Part): string =>
    text ?? `\n${data === undefined ? `[file: ${url ?? filename ?? 'unnamed'}]` : JSON.stringify(data)}\n`;
  return parts.map(word).join('');
}

/** One message to an agent, and what has come of it so far. */
export class Turn {
  readonly agent: string;
  taskId?: string;
  contextId?: string;
  state = 'sending';
  /** What the agent last said beside its result: progress, a question or a reason. */
  note = '';
  private hasOpened = false;
  private readonly artifacts = new Map<string, string>();

  constructor(agent: string, taskId?: string) {
    this.agent = agent;
    this.taskId = taskId;
  }

  /** Prepares for another command's events, which open with the task or are one direct message. */
  reopen(): void {
    this.hasOpened = false;
  }

  apply({ task, message, statusUpdate, artifactUpdate }: Event): void {
    if (task) {
      this.taskId = task.id;
      this.contextId = task.contextId;
      this.artifacts.clear();
      for (const { artifactId, parts } of task.artifacts ?? []) this.artifacts.set(artifactId, words(parts));
      this.hear(task.history?.at(-1) ?? {});
      this.enter(task.status ?? {});
    } else if (message && this.hasOpened) {
      this.hear(message);
    } else if (message) {
      this.contextId = message.contextId ?? this.contextId;
      this.enter({ state: 'TASK_STATE_COMPLETED', message });
    } else if (statusUpdate) {
      this.enter(statusUpdate.status ?? {});
    } else if (artifactUpdate) {
      const { artifactId, parts } = artifactUpdate.artifact;
      const before = artifactUpdate.append ? (this.artifacts.get(artifactId) ?? '') : '';
      this.artifacts.set(artifactId, before + words(parts));
    }
    this.hasOpened = true;
  }

  /** A status without a message leaves the last one standing: fasta2a speaks only in the history. */
  private enter({ state = 'TASK_STATE_WORKING', message }: Status): void {
    this.state = state.replace('TASK_STATE_', '').toLowerCase().replace('_', '-');
    if (message || this.state === 'canceled') this.hear(message ?? {});
  }

  private hear({ role, parts }: Message): void {
    this.note = role === 'ROLE_USER' ? '' : words(parts).trim();
  }

  get answer(): string {
    return (
      [...this.artifacts.values()]
        .map((text) => text.replace(/^\n/, ''))
        .filter(Boolean)
        .join('\n') || this.note
    );
  }

  get isPaused(): boolean {
    return PAUSED.includes(this.state);
  }

  get hasEnded(): boolean {
    return ENDED.includes(this.state);
  }

  /** The answer, or else how the task stands. */
  describe(): string {
    if (this.state === 'completed') return this.answer || 'The task completed without an answer.';
    const said = this.isPaused || this.hasEnded ? this.note : this.answer;
    const stands = `Task ${this.taskId}: ${this.state}${said && `: ${said}`}`;
    return this.isPaused ? `${stands}\nThe user can answer with /a2a-resubscribe ${this.taskId}` : stands;
  }
}
