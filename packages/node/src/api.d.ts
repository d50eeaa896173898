/** Serves a function as an A2A agent. The a2ax binary does all that is A2A, and this package is its worker. */

/** A string is text, and a plain object or an array is data. */
export type Piece = string | object | null | undefined;
export type Answer = Piece | IterableIterator<Piece> | AsyncIterable<Piece>;
/** A function or a generator, plain or async. What it returns or yields is added to the answer. */
export type Agent = ((run: Run) => Answer | PromiseLike<Answer>) | ((run: Run) => void | PromiseLike<void>);

/** The work on one message. The methods that end the run do not return. */
export interface Run {
  /** The message's text parts, joined with line breaks. */
  readonly text: string;
  /** The message's data parts. */
  readonly data: readonly unknown[];
  /** The message's files and links. */
  readonly files: readonly File[];
  /** The conversation's earlier messages, oldest first, as far back as `serve`'s `turns`. */
  readonly conversation: readonly Message[];
  /** What was last saved for this task. */
  readonly state: unknown;
  /** What was last saved for this conversation. */
  readonly conversationState: unknown;
  /** Whether the message answers a question of this task. */
  readonly followUp: boolean;
  /** What was decided about the calls of `confirm`, in the run that follows it. */
  readonly decision: Decision | undefined;
  /** The authenticated caller. */
  readonly caller: string;
  /** The tenant that the caller named. */
  readonly tenant: string | undefined;
  readonly taskId: string;
  /** The conversation's id. Two callers can choose the same one, so keep state under `contextKey`. */
  readonly contextId: string;
  /** A name for the conversation that no other caller shares. */
  readonly contextKey: string;
  /** The number of this attempt at the message, from 1. */
  readonly attempt: number;
  /** The request's metadata. */
  readonly metadata: Readonly<Record<string, unknown>>;
  readonly messageMetadata: Readonly<Record<string, unknown>>;
  /** The W3C trace context under which to record this run's own spans. */
  readonly traceparent: string | undefined;
  /** Whether the server has stopped this run. */
  readonly canceled: boolean;
  /** Aborts when the server stops this run. Pass it to `fetch` and to a model's client. */
  readonly signal: AbortSignal;

  /** Adds a chunk to the answer. */
  write(text: string): Promise<void>;
  /** Sends a JSON value as an artifact. */
  writeData(data: unknown, name?: string): Promise<void>;
  /** Sends a file of up to 23 MiB. By default its media type follows from its name. */
  writeFile(name: string, content: Uint8Array, mediaType?: string): Promise<void>;
  /** Tells the caller how the work is going. */
  progress(note: string): Promise<void>;
  /** Saves a JSON value for this task's next run or attempt, and waits until that is durable. */
  save(state: unknown): Promise<void>;
  /** Saves a JSON value of up to 1 MiB for the conversation's later runs. It is committed with the run's end. */
  saveConversation(state: unknown): Promise<void>;

  /** Pauses the task. The reply is a new run. */
  ask(question: string, options?: PauseOptions): never;
  /** Pauses the task as `ask` does, for authorization. */
  needAuth(question: string, options?: PauseOptions): never;
  /** Pauses the task until somebody decides about these calls. The next run has the `decision`. */
  confirm(calls: readonly ToolCall[], question?: string, options?: ConfirmOptions): never;
  /** Fails the task. The caller reads the reason. */
  fail(reason: string): never;
  /** Declines the task. The caller reads the reason. */
  reject(reason: string): never;
  /** Asks for another attempt. If there is none left, the task fails with this reason. */
  retry(reason: string): never;
}

export interface PauseOptions {
  /** Is saved with the pause. */
  state?: unknown;
}

export interface ConfirmOptions extends PauseOptions {
  /** Whether whoever decides may change a call's arguments. */
  edits?: boolean;
  /** Whether they may reply in words instead. */
  answers?: boolean;
}

/** An earlier message of the conversation. */
export interface Message {
  readonly role: 'user' | 'agent';
  readonly text: string;
}

/** A file of the message. It has either `content` or a `url`, which nothing has fetched. */
export interface File {
  /** The caller chose it, so it is not safe to use as a path. */
  readonly name: string | undefined;
  readonly mediaType: string | undefined;
  readonly content: Buffer | undefined;
  readonly url: string | undefined;
}

/** A call that waits for a decision. Without an id, it gets its place in the list, from "1". */
export interface ToolCall {
  readonly name: string;
  readonly arguments?: Readonly<Record<string, unknown>>;
  readonly id?: string;
}

/** What was decided about all the calls of `confirm`. */
export interface Decision {
  readonly kind: 'approved' | 'denied' | 'answered';
  readonly approved: boolean;
  /** The new arguments of each call that was changed, by its id. */
  readonly arguments: Readonly<Record<string, Record<string, unknown>>>;
  /** Why the calls were denied. It may be empty. */
  readonly reason: string;
}

/** Something that the agent's card offers. */
export interface Skill {
  name: string;
  description?: string;
  id?: string;
  tags?: readonly string[];
  examples?: readonly string[];
}

export interface ServeOptions {
  /** For the card. By default it is the script's name. */
  name?: string;
  description?: string;
  skills?: readonly Skill[];
  /** How many runs one process takes at once. The default is 256. */
  concurrency?: number;
  /** How far back `Run.conversation` goes, from 0 to 100. The default is 20. */
  turns?: number;
}

/**
 * Serves the agent. The program's arguments are the flags of `a2ax serve`.
 * In a process that has imported `a2ax/testing`, this does nothing.
 */
export function serve(agent: Agent, options?: ServeOptions): void;

/** The path of a2ax: `A2AX_BINARY`, or else the one that came with this package, or else the one on PATH. */
export function findBinary(): string;
