// What the lines of `a2ax -o reading` say about a task. a2ax knows every agent's habits, so nothing here does.

/** What one event changed. */
interface Update {
  taskId?: string;
  contextId?: string;
  state?: string;
  /** Follows the live text so far, or with `restart` takes its place. */
  text?: string;
  restart?: boolean;
  progress?: string;
}

export interface ToolCall {
  id: string;
  name: string;
  arguments?: unknown;
}

/** The decisions that a2ax can put in the agent's terms. */
export interface Abilities {
  approve: boolean;
  decline: boolean;
  edit: boolean;
}

const NO_ABILITIES: Abilities = { approve: false, decline: false, edit: false };

/** A task as it stands, or a direct reply. It is a command's last line. */
interface Whole {
  taskId?: string;
  contextId?: string;
  state: string;
  answer: string;
  liveText?: string;
  progress?: string;
  asked?: { calls?: ToolCall[] };
  abilities?: Abilities;
  /** The question with its data and its calls, in lines that the agent cannot forge. */
  shown?: string;
  pause?: string;
  reason?: string;
  data?: unknown[];
  files?: { name: string; url?: string }[];
}

export type Line = Update | Whole;

const PAUSED = ['input-required', 'auth-required'];
const ENDED = ['completed', 'failed', 'rejected', 'canceled'];

function joined(texts: string[]): string {
  return texts.filter(Boolean).reduce((all, text) => (!all || all.endsWith('\n') ? all + text : `${all}\n${text}`), '');
}

/** One message to an agent, and what has come of it so far. */
export class Turn {
  readonly agent: string;
  taskId?: string;
  contextId?: string;
  state = 'sending';
  /** The live text, and in the end the answer with its data and the names of its files. */
  answer = '';
  /** What the agent has said about its work since its last text. */
  progress = '';
  /** The question of a paused task, or why the task did not complete. */
  note = '';
  /** The tool calls that the question guards. */
  calls: ToolCall[] = [];
  abilities = NO_ABILITIES;
  /** Names the question to a2ax, which then lets a decision land on no other. */
  pause?: string;
  /** Whether the question was denied though its agent takes no denial, which leaves the task paused. */
  isDenied = false;
  /** Why a completed task has no answer that can be used. */
  fault?: string;

  constructor(agent: string, taskId?: string) {
    this.agent = agent;
    this.taskId = taskId;
  }

  copy(): Turn {
    return Object.assign(new Turn(this.agent), this);
  }

  /** Prepares for another command's lines, which give the text from its start. */
  reopen(): void {
    this.answer = '';
    this.progress = '';
    this.isDenied = false;
  }

  apply(line: Line): void {
    this.taskId = line.taskId ?? this.taskId;
    this.contextId = line.contextId ?? this.contextId;
    this.state = line.state ?? this.state;
    if ('answer' in line) this.settle(line);
    else this.advance(line);
  }

  private advance({ text = '', restart, progress }: Update): void {
    this.answer = restart ? text : this.answer + text;
    this.progress = progress ?? (text ? '' : this.progress);
  }

  private settle(whole: Whole): void {
    const { answer, liveText, progress, shown, reason, data = [], files = [] } = whole;
    const names = files.map(({ name, url }) => `[file: ${url ?? name}]`);
    this.answer = joined([liveText ?? answer, ...data.map((value) => JSON.stringify(value)), ...names]);
    this.progress = progress ?? '';
    // A question may be about a file, such as a draft to approve.
    this.note = joined([(shown ?? reason ?? '').trim(), ...names]);
    this.calls = whole.asked?.calls ?? [];
    this.abilities = whole.abilities ?? NO_ABILITIES;
    this.pause = whole.pause;
  }

  get isPaused(): boolean {
    return PAUSED.includes(this.state);
  }

  get hasEnded(): boolean {
    return ENDED.includes(this.state);
  }

  get isAnswered(): boolean {
    return this.state === 'completed' && !this.fault;
  }

  /** The answer, or else how the task stands. */
  describe(): string {
    if (this.fault) return this.fault;
    if (this.state === 'completed') return this.answer || 'The task completed without an answer.';
    if (this.isDenied) return `Task ${this.taskId}: denied. Nothing was sent, and the task stays paused.`;
    const said = this.isPaused || this.hasEnded ? this.note : joined([this.answer, this.progress]);
    const stands = `Task ${this.taskId}: ${this.state}${said && `: ${said}`}`;
    if (this.isPaused && this.calls.length > 0)
      return `${stands}\nThe call has not run. The user can decide it with /a2a-decide ${this.taskId}, and a2a_decide can deny it.`;
    return this.isPaused ? `${stands}\nThe user can answer with /a2a-resubscribe ${this.taskId}` : stands;
  }
}
