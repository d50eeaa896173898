import type { Decision } from '../decision.js';
import type { Input } from '../input.js';
import type * as a2a from './a2a.js';
import { connect } from './agent.js';
import { attempt, loadCore, Scope } from './core.js';
import { decisionText } from './decision.js';
import type * as wasm from './module.js';
import {
  type AgentOptions,
  encodeSend,
  encodeSettings,
  type MessageOptions,
  type Waiting,
  type WatchOptions,
} from './options.js';
import type { OpenQuestion, Outcome } from './reading.js';

export interface TaskOptions extends Waiting {
  /** Agno finds a task that was sent from elsewhere only with its context id. */
  contextId?: string;
}

/** What a decision comes to. */
export interface Resolution {
  kind: 'approved' | 'answered' | 'denied';
  /** What to send, in the agent's terms and addressed to the task. Null for a denial that the agent has no word for. */
  message: a2a.Message | null;
}

/** One agent, without a cache or an inbox. It keeps only the card and the tokens, so any process can go on with a task. */
export class Client {
  readonly #scope: Scope;
  readonly #core: wasm.Client;

  /** @internal */
  constructor(scope: Scope, core: wasm.Client) {
    this.#scope = scope;
    this.#core = scope.own(core);
  }

  /** Checks the settings. The agent is not called yet. */
  static async create(options: AgentOptions): Promise<Client> {
    const core = await loadCore();
    return new Client(
      new Scope(),
      attempt(() => new core.Client(...connect(options))),
    );
  }

  card(options: Waiting & { refresh?: boolean } = {}): Promise<a2a.AgentCard> {
    return this.#scope.call(() => this.#core.card(options.refresh ?? false), options.signal);
  }

  /** Where the card was found, and its text as it was served. */
  servedCard(options: Waiting = {}): Promise<{ url: string; text: string }> {
    return this.#scope.call(() => this.#core.servedCard(), options.signal);
  }

  extendedCard(options: Waiting = {}): Promise<a2a.AgentCard> {
    return this.#call('GetExtendedAgentCard', {}, options);
  }

  /** Waits until the agent has replied, or its task has ended or paused. A task that fails is an outcome, not an error. */
  async send(input: Input, options: MessageOptions & WatchOptions = {}): Promise<Outcome> {
    const send = await encodeSend(input, options);
    const watch = this.#scope.now(() => this.#core.watch(send, watchSettings(options)));
    try {
      return await this.#scope.call(() => watch.finish(), options.signal);
    } finally {
      watch.free();
    }
  }

  /** Gives the task as soon as it exists, and does not follow it. */
  async start(input: Input, options: MessageOptions = {}): Promise<Outcome> {
    const send = await encodeSend(input, options);
    return this.#scope.call(() => this.#core.start(send), options.signal);
  }

  /** Sends once the watch is read, and gives every event until the task has ended or paused. */
  async watch(input: Input, options: MessageOptions & WatchOptions = {}): Promise<Watch> {
    const send = await encodeSend(input, options);
    const watch = this.#scope.now(() => this.#core.watch(send, watchSettings(options)));
    return new Watch(this.#scope, watch, options.signal);
  }

  /** The task as it stands, and then its events. */
  watchTask(taskId: string, options: TaskOptions & WatchOptions = {}): Watch {
    const watch = this.#scope.now(() => this.#core.watchTask(taskId, options.contextId, watchSettings(options)));
    return new Watch(this.#scope, watch, options.signal);
  }

  /**
   * Reads the task, and puts a decision on its question in the agent's terms. Send the message that this gives.
   * With `question`, it throws an `ApprovalError` if the task asks another by now. Give it where you can,
   * because LangGraph does not repeat its question when a task is read.
   */
  async resolve(
    taskId: string,
    decision: Decision,
    options: TaskOptions & { question?: Pick<OpenQuestion, 'saved'> } = {},
  ): Promise<Resolution> {
    const text = await decisionText(decision);
    const { contextId, question, signal } = options;
    return this.#scope.call(() => this.#core.resolve(taskId, contextId, question?.saved, text), signal);
  }

  getTask(id: string, options: TaskOptions & { historyLength?: number } = {}): Promise<a2a.Task> {
    return this.#call('GetTask', { id, historyLength: options.historyLength }, options);
  }

  /** Gives the task canceled, or still running if the agent has accepted but not stopped within five seconds. */
  cancelTask(id: string, options: TaskOptions = {}): Promise<a2a.Task> {
    return this.#call('CancelTask', { id }, options);
  }

  listTasks(filter: a2a.ListTasksRequest = {}, options: Waiting = {}): Promise<a2a.TaskPage> {
    return this.#call('ListTasks', filter, options);
  }

  createPushConfig(taskId: string, config: a2a.PushConfig, options: TaskOptions = {}): Promise<a2a.PushConfig> {
    return this.#call('CreateTaskPushNotificationConfig', { ...config, taskId }, options);
  }

  getPushConfig(taskId: string, id: string, options: TaskOptions = {}): Promise<a2a.PushConfig> {
    return this.#call('GetTaskPushNotificationConfig', { taskId, id }, options);
  }

  listPushConfigs(taskId: string, options: TaskOptions & { pageToken?: string } = {}): Promise<a2a.PushConfigPage> {
    return this.#call('ListTaskPushNotificationConfigs', { taskId, pageToken: options.pageToken }, options);
  }

  async deletePushConfig(taskId: string, id: string, options: TaskOptions = {}): Promise<void> {
    await this.#call('DeleteTaskPushNotificationConfig', { taskId, id }, options);
  }

  /** Downloads a file that a part links to. Credentials go along only to the agent's own host. */
  fetchFile(url: string, options: Waiting = {}): Promise<Uint8Array> {
    return this.#scope.wait(() => this.#core.fetchFile(url), options.signal);
  }

  /** Ends every call and watch, and cancels no task. For a fleet's client, it closes the fleet. */
  close(): void {
    this.#scope.close();
  }

  #call<T>(method: a2a.Operation, params: object, { contextId, signal }: TaskOptions): Promise<T> {
    const request = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
    return this.#scope.call(() => this.#core.call(request, contextId), signal);
  }
}

/** A task's events, each once and in order, whatever drops in between. It opens with the task, or is one message. */
export class Watch implements AsyncIterable<a2a.StreamResponse> {
  readonly #scope: Scope;
  readonly #signal?: AbortSignal;
  readonly #core: wasm.Watch;

  /** @internal */
  constructor(scope: Scope, core: wasm.Watch, signal?: AbortSignal) {
    this.#scope = scope;
    this.#core = scope.own(core);
    this.#signal = signal;
  }

  /** Leaving the loop ends the watch, and the task goes on. */
  async *[Symbol.asyncIterator](): AsyncGenerator<a2a.StreamResponse, void> {
    try {
      yield* this.#scope.items<a2a.StreamResponse>(this.#core, this.#signal);
    } finally {
      this.#stop();
    }
  }

  /** Reads to the end. */
  finish(): Promise<Outcome> {
    return this.#scope.call<Outcome>(() => this.#core.finish(), this.#signal).finally(() => this.#stop());
  }

  /** What the events so far add up to, also after an error or an abort. */
  outcome(): Outcome | undefined {
    const text = this.#scope.now(() => this.#core.outcome());
    return text === undefined ? undefined : (JSON.parse(text) as Outcome);
  }

  #stop(): void {
    if (!this.#scope.isClosed) this.#core.stop();
  }
}

function watchSettings({ streaming, minPollMs, maxPollMs, patienceMs, maxSilenceMs }: WatchOptions): string {
  return encodeSettings({ streaming, minPollMs, maxPollMs, patienceMs, maxSilenceMs });
}
