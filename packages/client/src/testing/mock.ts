import type * as a2a from '../fleet/a2a.js';
import { attempt, type Core, loadCore, Scope } from '../fleet/core.js';
import { describe } from '../fleet/errors.js';
import type * as wasm from '../fleet/module.js';
import { executors } from './executors.js';
import { type Arrival, type Content, type Executor, messageOf, Run } from './run.js';

export interface MockOptions {
  /** `mock` by default. */
  name?: string;
  /** Nothing listens there. `https://NAME.test/` by default. */
  url?: string;
  /** Replaces members of its card, such as `skills` or `capabilities`. */
  card?: Partial<a2a.AgentCard>;
  version?: '1.0' | '0.3';
  /** `executors.echo()` by default. */
  executor?: Executor;
  faults?: Faults;
  /** Gets each push notification, as a fleet's `webhook` would. */
  onPush?: (request: Request) => unknown;
}

/** The counts go down as the faults happen, and can be set again. */
export interface Faults {
  /** How many calls fail before they arrive. They are logged. */
  failFirst?: number;
  /** Only these fail. */
  operations?: a2a.Operation[];
  /** Cuts a stream after this many events. */
  dropAfterEvents?: number;
  /** How many streams are cut. 1. */
  streams?: number;
  /** Whether every stream fails once those have been cut. */
  thenFailStreams?: boolean;
}

export interface MockCall {
  /** Null if the request cannot be read. */
  operation: a2a.Operation | null;
  /** As in A2A 1.0, whichever version was spoken. */
  params: Record<string, unknown>;
  headers: Record<string, string>;
}

/** An agent behind a `fetch`, without sockets. It speaks JSON-RPC through the real codecs. */
export class MockAgent {
  readonly url: string;
  readonly faults: Faults;
  /** Every call so far. */
  readonly calls: MockCall[] = [];
  readonly #options: MockOptions;
  readonly #scope = new Scope();
  readonly #core: wasm.Mock;
  readonly #runs = new Map<string, AbortController>();
  #pushes: Promise<unknown> = Promise.resolve();

  private constructor(module: Core, options: MockOptions) {
    const { name = 'mock', card, version } = options;
    this.#options = options;
    this.url = new URL(options.url ?? `https://${name.toLowerCase().replace(/[^a-z0-9]+/g, '-')}.test/`).href;
    this.faults = { streams: 1, ...options.faults };
    // The core is in the middle of a change when it calls these.
    const host: wasm.MockHost = {
      run: (arrival) => queueMicrotask(() => void this.#run(JSON.parse(arrival) as Arrival)),
      stop: (taskId) => queueMicrotask(() => this.#runs.get(taskId)?.abort()),
      push: (config, event) => this.#push(JSON.parse(config) as a2a.PushConfig, event),
    };
    const capabilities = { streaming: true, pushNotifications: true };
    const settings = JSON.stringify({ url: this.url, version, card: { name, capabilities, ...card } });
    this.#core = this.#scope.own(attempt(() => new module.Mock(settings, host)));
  }

  static async create(options: MockOptions = {}): Promise<MockAgent> {
    return new MockAgent(await loadCore(), options);
  }

  /** An agent's options are `{ url: mock.url, fetch: mock.fetch }`, which `mock.agent` has ready. */
  readonly fetch: typeof fetch = async (input, init) => {
    const request = new Request(input, init);
    if (request.method === 'POST') return this.#call(request);
    if (!new URL(request.url).pathname.endsWith('/.well-known/agent-card.json')) {
      return new Response('not found', { status: 404 });
    }
    return Response.json(this.#scope.read(() => this.#core.card()));
  };

  get agent(): { url: string; fetch: typeof fetch } {
    return { url: this.url, fetch: this.fetch };
  }

  tasks(): a2a.Task[] {
    return this.#scope.read(() => this.#core.tasks());
  }

  pushConfigs(): a2a.PushConfig[] {
    return this.#scope.read(() => this.#core.pushConfigs());
  }

  /** Moves a task on from outside, as another caller or an operator might. */
  setTaskState(taskId: string, state: a2a.TaskState, message?: Content): void {
    const event = JSON.stringify({ statusUpdate: { status: { state, message: messageOf(message) } } });
    this.#scope.now(() => this.#core.write(taskId, event));
  }

  /** Stops its runs and breaks its streams. */
  close(): void {
    for (const run of this.#runs.values()) run.abort();
    this.#scope.close();
  }

  async #call(request: Request): Promise<Response> {
    const body = await request.text();
    const { isStream, ...call } = this.#scope.read<MockCall & { isStream: boolean }>(() => this.#core.describe(body));
    this.calls.push({ ...call, headers: Object.fromEntries(request.headers) });
    if (this.#failsNow(call.operation, isStream)) {
      throw new TypeError('fetch failed', {
        cause: Object.assign(new Error('a mock fault'), { code: 'ECONNREFUSED' }),
      });
    }
    const pieces = this.#scope.iterate<string>(() => this.#core.respond(body), request.signal);
    if (isStream) return new Response(this.#events(pieces), { headers: { 'content-type': 'text/event-stream' } });
    let reply = '';
    for await (const piece of pieces) reply += piece;
    return new Response(reply, { headers: { 'content-type': 'application/json' } });
  }

  #failsNow(operation: a2a.Operation | null, isStream: boolean): boolean {
    const { failFirst = 0, operations, thenFailStreams, streams } = this.faults;
    if (isStream && thenFailStreams && streams === 0) return true;
    if (failFirst <= 0 || (operations && !operations.some((one) => one === operation))) return false;
    this.faults.failFirst = failFirst - 1;
    return true;
  }

  #events(events: AsyncGenerator<string, void>): ReadableStream<Uint8Array> {
    const { dropAfterEvents, streams = 0 } = this.faults;
    let left = Infinity;
    if (dropAfterEvents !== undefined && streams > 0) {
      this.faults.streams = streams - 1;
      left = dropAfterEvents;
    }
    const encoder = new TextEncoder();
    const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
      const event = await events.next();
      if (event.done) return controller.close();
      if (left-- > 0) return controller.enqueue(encoder.encode(`data: ${event.value}\n\n`));
      await events.return();
      throw new TypeError('the mock cut the stream');
    };
    // Without a queue, an error cannot overtake the events before it.
    return new ReadableStream({ pull, cancel: () => void events.return() }, { highWaterMark: 0 });
  }

  async #run(arrival: Arrival): Promise<void> {
    if (this.#scope.isClosed) return;
    const stopped = new AbortController();
    const run = new Run(this.#core, arrival, stopped.signal);
    this.#runs.set(arrival.task.id, stopped);
    try {
      await (this.#options.executor ?? executors.echo())(run);
      run.complete();
    } catch (error) {
      run.fail(describe(error));
    } finally {
      if (this.#runs.get(arrival.task.id) === stopped) this.#runs.delete(arrival.task.id);
    }
  }

  /** Pushes go one at a time, and one that fails does not stop the task. */
  #push({ url, token, authentication }: a2a.PushConfig, body: string): void {
    const headers: Record<string, string> = { 'content-type': 'application/json' };
    if (token) headers['x-a2a-notification-token'] = token;
    if (authentication?.credentials) headers.authorization = `${authentication.scheme} ${authentication.credentials}`;
    const deliver = (): unknown => this.#options.onPush?.(new Request(url, { method: 'POST', headers, body }));
    this.#pushes = this.#pushes.then(deliver).catch(() => {});
  }
}

/** One `fetch` for several mock agents, which picks each by its address. */
export function mockFetch(agents: readonly MockAgent[]): typeof fetch {
  const longestFirst = agents.toSorted((a, b) => b.url.length - a.url.length);
  return async (input, init) => {
    const url = input instanceof Request ? input.url : String(input);
    const agent = longestFirst.find((agent) => url.startsWith(agent.url));
    if (!agent) throw new TypeError(`no mock agent is at ${new URL(url).origin}`);
    return agent.fetch(input, init);
  };
}
