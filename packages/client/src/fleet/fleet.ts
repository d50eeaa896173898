import type { CacheEntry, DataOf } from '../cache.js';
import type { Input } from '../input.js';
import type { TaskRef } from '../task.js';
import type * as wire from '../wire.js';
import type * as a2a from './a2a.js';
import { connect, later, outside } from './agent.js';
import { type Approval, Approvals } from './approvals.js';
import { type CacheOptions, FleetCache } from './cache.js';
import { Client } from './client.js';
import { attempt, bytesOf, loadCore, Scope } from './core.js';
import { decisionText, type PolicyDecision } from './decision.js';
import type { Challenge } from './errors.js';
import { FleetHandle, FleetReply } from './handle.js';
import type * as wasm from './module.js';
import {
  type AgentOptions,
  encodeSend,
  encodeSettings,
  type MessageOptions,
  type Waiting,
  type WatchOptions,
} from './options.js';
import type { FleetStorage } from './storage.js';
import { Topics } from './topics.js';
import { type Webhook, webhookOf, type WebhookOptions } from './webhook.js';

/** What all of a fleet's agents have unless they set their own. Credentials are never shared. */
type SharedOptions = Pick<AgentOptions, 'fetch' | 'retry' | 'timeoutMs' | 'interceptors'>;

export interface FleetOptions extends SharedOptions, WatchOptions {
  /** Each by its name, as an address or with settings. */
  agents?: Record<string, string | URL | AgentOptions>;
  /** Decides each pause and payment first. If it throws, a person is asked. */
  policy?: (approval: Approval) => PolicyDecision | Promise<PolicyDecision>;
  /** Denies what nobody has decided within this time. Otherwise it waits. */
  approvalsExpireMs?: number;
  onAudit?: (entry: wire.AuditEntry) => void;
  /**
   * Turns x402 challenges into approvals. Once one is approved, this gives the payment header's value,
   * or nothing to repeat the call because it was paid some other way.
   */
  pay?: (challenge: Challenge) => string | undefined | Promise<string | undefined>;
  /** Keeps sent tasks, approvals and the audit, such as `browserStorage('my-app')`. A new fleet picks them up. */
  storage?: FleetStorage;
  cache?: CacheOptions;
  /** How many tasks of one agent are streamed at once; the rest are polled. 256, or 4 in a browser. */
  maxStreams?: number;
  /** Also puts a summary of each HTTP request on the timeline. Bodies are never recorded. */
  wireLog?: boolean;
  revalidateEveryMs?: number;
}

export type FleetSent = FleetHandle | FleetReply;

/** A task that was sent from here. */
export interface SentTask extends TaskRef {
  contextId: string;
  /** Its state when last seen. */
  state: a2a.TaskState;
  /** The start of the message. */
  preview: string;
  sentAt: string;
}

/** Something that happened between a fleet and an agent. */
export type FleetEvent = { seq: number; at: string; agent: string; taskId: string | null } & (
  | { type: 'send' | 'card-refresh' | 'push' }
  | { type: 'task-status'; state: a2a.TaskState }
  | { type: 'artifact'; artifactId: string }
  | { type: 'gate'; approvalId: string; outcome: wire.Verdict | null }
  | { type: 'status'; state: wire.PeerState }
  | { type: 'stream'; change: 'open' | 'drop' | 'resubscribe' | 'fallback' }
  | {
      type: 'wire';
      id: number;
      dir: 'out' | 'in';
      method: string;
      bytes: number | null;
      status: number | null;
      millis: number | null;
    }
);

/** Over HTTP/1.1 a browser has six connections to a host, and other calls need some of them. */
const STREAMS_IN_A_BROWSER = 4;

/** The agents that an application calls directly, with their tasks, approvals and cache. */
export class Fleet {
  readonly approvals: Approvals;
  readonly cache: FleetCache;
  readonly #scope = new Scope();
  readonly #core: wasm.Fleet;
  readonly #topics: Topics;
  readonly #shared: SharedOptions;

  private constructor(core: wasm.Fleet, shared: SharedOptions) {
    this.#core = this.#scope.own(core);
    this.#scope.onClose(() => core.close());
    this.#shared = shared;
    this.#topics = new Topics(this.#scope, core);
    this.approvals = new Approvals(this.#scope, core);
    this.cache = new FleetCache(this.#scope, core);
  }

  /** Loads the core and checks the settings. With `storage`, it picks up the unfinished tasks and open approvals. */
  static async create(options: FleetOptions = {}): Promise<Fleet> {
    const { agents = {}, fetch, retry, timeoutMs, interceptors, policy, onAudit, pay, storage, ...own } = options;
    const { streaming, minPollMs, maxPollMs, patienceMs, maxSilenceMs, ...rest } = own;
    const watching = { streaming, minPollMs, maxPollMs, patienceMs, maxSilenceMs };
    const maxStreams = options.maxStreams ?? ('document' in globalThis ? STREAMS_IN_A_BROWSER : undefined);
    const has = { policy: !!policy, onAudit: !!onAudit, pay: !!pay, storage: !!storage };
    const settings = encodeSettings({ ...rest, maxStreams, watching, has });
    const module = await loadCore();
    const core = attempt(() => new module.Fleet(settings, hostOf(options)));
    const fleet = new Fleet(core, { fetch, retry, timeoutMs, interceptors });
    try {
      for (const [name, agent] of Object.entries(agents)) fleet.add(name, agent);
      if (storage) await fleet.recover();
    } catch (error) {
      fleet.close();
      throw error;
    }
    return fleet;
  }

  /** Adds an agent, or replaces its settings. */
  add(name: string, agent: string | URL | AgentOptions): void {
    const own = typeof agent === 'string' || agent instanceof URL ? { url: agent } : agent;
    const shared = this.#shared;
    const options = {
      ...own,
      fetch: own.fetch ?? shared.fetch,
      retry: own.retry ?? shared.retry,
      timeoutMs: own.timeoutMs ?? shared.timeoutMs,
      interceptors: [...(shared.interceptors ?? []), ...(own.interceptors ?? [])],
    };
    this.#scope.now(() => this.#core.add(name, ...connect(options)));
  }

  /** Its handles go on working. */
  remove(name: string): void {
    this.#scope.now(() => this.#core.remove(name));
  }

  agents(): string[] {
    return this.#scope.read(() => this.#core.agents());
  }

  /** For the calls that a fleet has no method for. Do not answer tasks with it: that goes around the approvals. */
  client(agent: string): Client {
    const core = this.#scope.now(() => this.#core.client(agent));
    return new Client(this.#scope, core);
  }

  /** From the cache, unless that is stale. */
  card(agent: string, options: Waiting & { refresh?: boolean } = {}): Promise<a2a.AgentCard> {
    return this.#scope.call(() => this.#core.card(agent, options.refresh ?? false), options.signal);
  }

  status(agent: string): wire.PeerStatus {
    return this.#scope.read(() => this.#core.status(agent));
  }

  /** Calls the listener soon, and after each change. Gives the way to stop. */
  onStatus(agent: string, listener: (status: wire.PeerStatus) => void): () => void {
    this.status(agent);
    return this.#scope.subscribe(() => this.#core.statuses(agent), listener);
  }

  /** Resolves as soon as there is a task, or a direct reply. The task is followed whether or not its handle is kept. */
  async send(agent: string, input: Input, options: MessageOptions = {}): Promise<FleetSent> {
    const send = await encodeSend(input, options);
    return this.#sent(agent, await this.#scope.wait(() => this.#core.send(agent, send), options.signal));
  }

  /** Sends the input of a failed, rejected or canceled task again, as a new task in the same context. */
  async retry({ agent, taskId }: TaskRef, options: Waiting = {}): Promise<FleetSent> {
    return this.#sent(agent, await this.#scope.wait(() => this.#core.retry(agent, taskId), options.signal));
  }

  #sent(agent: string, sent: wasm.Handle | string): FleetSent {
    return typeof sent === 'string' ? new FleetReply(sent) : new FleetHandle(this.#scope, agent, sent);
  }

  /** A handle on a task, wherever it was sent from. */
  async task({ agent, taskId }: TaskRef, options: Waiting = {}): Promise<FleetHandle> {
    const core = await this.#scope.wait(() => this.#core.task(agent, taskId), options.signal);
    return new FleetHandle(this.#scope, agent, core);
  }

  async cancel(task: TaskRef, options: Waiting = {}): Promise<a2a.TaskState> {
    return (await this.task(task, options)).cancel(options);
  }

  /** The tasks that were sent from here, newest first. */
  tasks(): Promise<SentTask[]> {
    return this.#scope.call(() => this.#core.tasks());
  }

  /** Follows the storage's unfinished tasks again. `create` does this, so it is for agents that are added later. */
  recover(): Promise<TaskRef[]> {
    return this.#scope.call(() => this.#core.recover());
  }

  /** Fetches every stale entry that is in use. Call it when a window regains focus or the network comes back. */
  async revalidate(): Promise<void> {
    await this.#scope.wait(() => this.#core.revalidate());
  }

  /** The newest 500 things that have happened, oldest first. */
  timeline(): FleetEvent[] {
    return this.#scope.read(() => this.#core.timeline());
  }

  /** Calls the listener with those, and then with each new one. Gives the way to stop. */
  onTimeline(listener: (event: FleetEvent) => void): () => void {
    return this.#scope.subscribe(() => this.#core.timelineEntries(), listener);
  }

  /** A handler from `Request` to `Response` for one agent's push notifications. */
  webhook(agent: string, options: WebhookOptions): Webhook {
    return webhookOf(this.#scope, this.#core, agent, options);
  }

  /** What is known of a topic, in the shape that a hub gives it. It is the same object until something changes. */
  read<T extends wire.Topic>(topic: T): CacheEntry<DataOf<T>> {
    return this.#topics.read(topic) as CacheEntry<DataOf<T>>;
  }

  /** Keeps a topic current, and calls the listener now and after changes. Gives the way to stop. */
  watch<T extends wire.Topic>(topic: T, listener: (entry: CacheEntry<DataOf<T>>) => void): () => void {
    const stop = this.#topics.watch(topic, () => listener(this.read(topic)));
    listener(this.read(topic));
    return stop;
  }

  /** The topics that are known, for developer tools. */
  topics(): wire.Topic[] {
    return this.#topics.known();
  }

  /** The bytes of a file in a topic. The blob is of a type that no browser runs, whatever the agent called it. */
  async file(source: wire.FileSource): Promise<Blob> {
    if (!('base64' in source)) throw new TypeError('that file is on a hub; fetch it with hub.file');
    return new Blob([bytesOf(source.base64)], { type: 'application/octet-stream' });
  }

  /** Ends every watch, request and timer, and cancels no task. A program needs it to exit while a task is unfinished. */
  close(): void {
    this.#scope.close();
  }
}

function hostOf({ policy, pay, onAudit, storage }: FleetOptions): wasm.FleetHost {
  return {
    decide: (approval) =>
      outside(async () => decisionText(await policy?.(JSON.parse(approval) as Approval))).catch((error: unknown) => {
        console.error(`a2ax: the policy failed, so a person is asked: ${String(error)}`);
        return decisionText('ask');
      }),
    pay: (challenge) => outside(() => pay?.(JSON.parse(challenge) as Challenge)),
    audit: (entry) => later(() => onAudit?.(JSON.parse(entry) as wire.AuditEntry)),
    load: () => outside(async () => (await storage?.load()) ?? undefined),
    swap: (expected, next) => outside(async () => (await storage?.swap(expected, next)) === true),
  };
}
