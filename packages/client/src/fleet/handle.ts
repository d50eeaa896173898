import type { Input } from '../input.js';
import type { TaskRef } from '../task.js';
import type * as wire from '../wire.js';
import type * as a2a from './a2a.js';
import { APPLICATION, type Approval, type Deciding } from './approvals.js';
import type { Scope } from './core.js';
import { decisionText, type FleetDecision } from './decision.js';
import { A2AError } from './errors.js';
import type * as wasm from './module.js';
import { encodeSend, type MessageOptions, type Waiting } from './options.js';
import type { Reading } from './reading.js';

/** A task as it is cached. */
export interface Snapshot {
  task: a2a.Task;
  /** The ids of the artifacts that `task` leaves out. */
  missing: string[];
}

/** An agent's direct answer, for which there is no task. */
export class FleetReply {
  readonly kind = 'reply';
  readonly message: a2a.Message;
  readonly reading: Reading;
  /** The message as a hub shows it. */
  readonly view: wire.Message;

  /** @internal */
  constructor(text: string) {
    const reply = JSON.parse(text) as Pick<FleetReply, 'message' | 'reading' | 'view'>;
    this.message = reply.message;
    this.reading = reply.reading;
    this.view = reply.view;
  }

  async answer(): Promise<string> {
    const { answer, notUnderstood } = this.reading;
    if (notUnderstood === null) return answer;
    const message = `the agent gave no answer that a2ax can read; it sent ${notUnderstood}`;
    throw new A2AError({ code: 'not-understood', message });
  }
}

/** Follows and steers one task. All handles on a task share one watch, and none needs to be closed. */
export class FleetHandle implements TaskRef {
  readonly kind = 'task';
  readonly agent: string;
  readonly #scope: Scope;
  readonly #core: wasm.Handle;
  #taskId: string;

  /** @internal */
  constructor(scope: Scope, agent: string, core: wasm.Handle) {
    this.agent = agent;
    this.#scope = scope;
    this.#core = scope.own(core);
    this.#taskId = core.id();
  }

  /** It changes if the agent answers a response with a new task. */
  get taskId(): string {
    if (!this.#scope.isClosed) this.#taskId = this.#core.id();
    return this.#taskId;
  }

  get state(): a2a.TaskState {
    return this.#scope.read(() => this.#core.state());
  }

  /** The open question, if the task waits for a person. */
  get approval(): Approval | undefined {
    return this.#scope.read<Approval | null>(() => this.#core.approval()) ?? undefined;
  }

  /** With `artifacts: false` they are only named, so their size costs nothing. */
  snapshot({ artifacts = true } = {}): Snapshot {
    return this.#scope.read(() => this.#core.snapshot(artifacts));
  }

  /** Calls the listener with the task soon, and after changes. Changes that come close together are one call. */
  subscribe(listener: (task: a2a.Task) => void, onError?: (error: unknown) => void): () => void {
    return this.#scope.subscribe(() => this.#core.snapshots(), listener, onError);
  }

  /** The task, then each change until it ends. A slow reader gets the chunks that it missed as one. */
  events(options: Waiting = {}): AsyncGenerator<a2a.StreamResponse, void> {
    return this.#scope.iterate(() => this.#core.events(), options.signal);
  }

  /** One artifact as it grows: all of it so far, then each chunk. It need not exist yet. */
  readArtifact(id: string, options: Waiting = {}): AsyncGenerator<a2a.ArtifactUpdate, void> {
    return this.#scope.iterate(() => this.#core.chunks(id), options.signal);
  }

  /** The task once it has ended in any way, or waits for a person. */
  settled(options: Waiting = {}): Promise<a2a.Task> {
    return this.#scope.call(() => this.#core.settled(), options.signal);
  }

  /** The task once it has completed, through any pauses. Throws `TaskEndedError` if it ends otherwise. */
  result(options: Waiting = {}): Promise<a2a.Task> {
    return this.#scope.call(() => this.#core.result(), options.signal);
  }

  /** Waits as `result` does, and gives the answer, wherever the agent has put it. */
  answer(options: Waiting = {}): Promise<string> {
    return this.#scope.wait(() => this.#core.answer(), options.signal);
  }

  /** Decides the question that `settled` or `approval` last gave. If they gave none, it is the one that is open now. */
  async decide(decision: FleetDecision, options: Deciding = {}): Promise<a2a.TaskState> {
    const text = await decisionText(decision);
    return this.#scope.call(() => this.#core.decide(options.by ?? APPLICATION, text), options.signal);
  }

  /** Answers the same question as `decide`. */
  async respond(input: Input, options: MessageOptions & Deciding = {}): Promise<void> {
    const send = await encodeSend(input, options);
    await this.#scope.wait(() => this.#core.respond(options.by ?? APPLICATION, send), options.signal);
  }

  /** Gives the state afterwards. A task that has ended already keeps its state. */
  cancel(options: Waiting = {}): Promise<a2a.TaskState> {
    return this.#scope.call(() => this.#core.cancel(), options.signal);
  }

  /** Reads the task again. This brings back evicted artifacts, and restarts a watch that failed. */
  async refresh(options: Waiting = {}): Promise<void> {
    await this.#scope.wait(() => this.#core.refresh(), options.signal);
  }

  /** It is fetched from the agent if it was evicted. */
  async artifact(id: string, options: Waiting = {}): Promise<a2a.Artifact | undefined> {
    return (await this.#scope.call<a2a.Artifact | null>(() => this.#core.artifact(id), options.signal)) ?? undefined;
  }

  /** Takes one artifact out of the cache. */
  detachArtifact(id: string): a2a.Artifact | undefined {
    return this.#scope.read<a2a.Artifact | null>(() => this.#core.detachArtifact(id)) ?? undefined;
  }

  /** Frees the content of all its artifacts. */
  evictArtifacts(): void {
    this.#scope.now(() => this.#core.evictArtifacts());
  }

  /** Asks the agent to post this task's events to a webhook. */
  registerPush(config: a2a.PushConfig, options: Waiting = {}): Promise<a2a.PushConfig> {
    return this.#scope.call(() => this.#core.registerPush(JSON.stringify(config)), options.signal);
  }
}
