import { Cache, type CacheEntry, type DataOf, keyOf } from './cache.js';
import { type Decision, encodeDecision } from './decision.js';
import { HubError } from './error.js';
import { Feeds } from './feeds.js';
import { encodeMessage, type Input, type SendOptions } from './input.js';
import type { Connection, SendResult, Source } from './source.js';
import { TaskHandle, type TaskRef } from './task.js';
import type { FileSource, Sent, TaskState, Topic } from './wire.js';

export interface HubOptions {
  /** The hub's address, without `/agents/NAME`. */
  url: string | URL;
  /** A bearer token, or a function that is asked for one before each request. */
  token?: string | (() => string | Promise<string>);
  /** Other credentials, such as `X-API-Key`. */
  headers?: Record<string, string>;
  /**
   * Whether a hidden page lets go of its connection. Without HTTP/2 a browser has six for each host,
   * whatever the number of tabs. True by default.
   */
  pauseWhenHidden?: boolean;
  fetch?: typeof fetch;
}

/** Connects only while something is watched. */
export function createHub(options: HubOptions): Hub {
  return new Hub(options);
}

/** A hub or a fleet. `Result` is what its `send` gives. */
export interface Sender<Result = SendResult> {
  send(agent: string, input: Input, options?: SendOptions): Promise<Result>;
}

/** Sends to one skill of an agent. */
export function sendSkill<Result>(
  sender: Sender<Result>,
  agent: string,
  skillId: string,
  input: Input,
  options?: SendOptions,
): Promise<Result> {
  return sender.send(agent, input, { ...options, skillId });
}

/** A live view of a hub, and the commands that steer it. */
export class Hub implements Source {
  /** The hub's address, with a final slash. */
  readonly url: string;
  readonly #options: HubOptions;
  readonly #cache = new Cache();
  readonly #feeds: Feeds;

  constructor(options: HubOptions) {
    this.#options = options;
    this.url = new URL(options.url, globalThis.location?.href).href.replace(/\/?$/, '/');
    const isPaused = (): boolean => options.pauseWhenHidden !== false && globalThis.document?.hidden;
    this.#feeds = new Feeds(this.#cache, (body, signal) => this.#request('api/feed', { body, signal }), isPaused);
  }

  get connection(): Connection {
    return this.#feeds.connection;
  }

  onConnection(listener: (connection: Connection) => void): () => void {
    const own = (): void => listener(this.connection);
    this.#feeds.listeners.add(own);
    return () => void this.#feeds.listeners.delete(own);
  }

  readonly reconnect = (): void => this.#feeds.restart();

  read<T extends Topic>(topic: T): CacheEntry<DataOf<T>> {
    return this.#cache.read(keyOf(topic)) as CacheEntry<DataOf<T>>;
  }

  watch<T extends Topic>(topic: T, listener: (entry: CacheEntry<DataOf<T>>) => void): () => void {
    const stop = this.#cache.watch(keyOf(topic), () => listener(this.read(topic)));
    if (this.#options.pauseWhenHidden !== false)
      globalThis.document?.addEventListener('visibilitychange', this.reconnect);
    this.#feeds.topicAdded();
    listener(this.read(topic));
    return () => {
      stop();
      this.#feeds.topicRemoved();
      if (!this.#cache.isWatched()) globalThis.document?.removeEventListener('visibilitychange', this.reconnect);
    };
  }

  topics(): Topic[] {
    return this.#cache.keys().map((key) => JSON.parse(key) as Topic);
  }

  /** It is not tried again. */
  async send(agent: string, input: Input, options: SendOptions = {}): Promise<SendResult> {
    const path = route`api/agents/${agent}/messages` + (options.tenant ? route`?tenant=${options.tenant}` : '');
    const response = await this.#request(path, { body: await encodeMessage(input, options), signal: options.signal });
    return this.#sent(response);
  }

  async retry({ agent, taskId }: TaskRef): Promise<SendResult> {
    return this.#sent(await this.#request(route`api/agents/${agent}/tasks/${taskId}/retry`, { body: '{}' }));
  }

  async #sent(response: Response): Promise<SendResult> {
    const sent = await bodyOf<Sent>(response);
    return sent.kind === 'task' ? this.task(sent) : sent;
  }

  task({ agent, taskId }: TaskRef): TaskHandle {
    return new TaskHandle(this, agent, taskId);
  }

  async decide(promptId: string, decision: Decision): Promise<TaskState> {
    const { verb, body } = await encodeDecision(decision);
    const response = await this.#request(route`api/approvals/${promptId}/${verb}`, { body });
    const task = await bodyOf<{ status?: { state?: TaskState } }>(response);
    return task.status?.state ?? 'TASK_STATE_UNSPECIFIED';
  }

  /** Approves a prompt, or answers it if there is an answer. */
  async approve(promptId: string, answer?: Input): Promise<void> {
    await this.decide(promptId, { action: 'approve', message: answer });
  }

  /** Declines a prompt's calls at the agent where `abilities.decline`, and otherwise cancels its task. */
  async deny(promptId: string, reason?: string): Promise<void> {
    await this.decide(promptId, { action: 'deny', reason });
  }

  async cancel({ agent, taskId }: TaskRef): Promise<void> {
    await this.#request(route`api/agents/${agent}/tasks/${taskId}/cancel`, { body: '{}' });
  }

  async file(source: FileSource, signal?: AbortSignal): Promise<Blob> {
    const bytes =
      'path' in source
        ? await (await this.#request(source.path, { method: 'GET', signal })).blob()
        : Uint8Array.from(atob(source.base64), (byte) => byte.charCodeAt(0));
    return new Blob([bytes], { type: 'application/octet-stream' });
  }

  async #request(path: string, init: RequestInit): Promise<Response> {
    const { token, fetch = globalThis.fetch } = this.#options;
    const headers = new Headers(this.#options.headers);
    if (token) headers.set('authorization', `Bearer ${typeof token === 'string' ? token : await token()}`);
    if (init.body) headers.set('content-type', 'application/json');
    // A redirect could take a header such as `X-API-Key` to another host.
    const response = await fetch(this.url + path, { method: 'POST', redirect: 'error', ...init, headers }).catch(
      (cause: unknown) => {
        init.signal?.throwIfAborted();
        throw new HubError('the hub cannot be reached, or does not allow this origin', undefined, { cause });
      },
    );
    if (!response.ok) throw await HubError.of(response);
    return response;
  }
}

async function bodyOf<T>(response: Response): Promise<T> {
  try {
    return (await response.json()) as T;
  } catch (cause) {
    throw new HubError("the hub's reply was cut off", undefined, { cause });
  }
}

function route(fixed: TemplateStringsArray, ...names: string[]): string {
  return String.raw(fixed, ...names.map(encodeURIComponent));
}
