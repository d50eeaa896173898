// What crates/wasm exports. `npm run build` writes dist/fleet/module.js.
// Every structured value crosses as JSON text, and every error is thrown as the JSON text of a `Failure`.

/** The WebAssembly module as build/packing compresses it, in base64. */
export const packed: string;
export function unpack(packed: Uint8Array): Uint8Array;
export default function init(options: { module_or_path: Uint8Array }): Promise<unknown>;

export interface Owned {
  free(): void;
}

/** Work that is under way. Freeing it abandons the work. */
export interface Call<T = string> extends Owned {
  readonly result: Promise<T>;
}

export interface Stream extends Owned {
  /** A list of the items that are ready, or nothing at the end. */
  next(): Call<string | undefined>;
}

/** One HTTP request. A rejection is the JSON text of `{ kind, message }`. */
export interface Exchange {
  /** The reply's `[status, headers]`. */
  head(): Promise<string>;
  /** The next piece of the body, or nothing at its end. */
  read(): Uint8Array | undefined | Promise<Uint8Array | undefined>;
  abort(): void;
}

/** One call on its way through an interceptor. Each step gives `{ next }`, `{ result }` or `{ error }`. */
export interface Interception {
  start(): Promise<string>;
  resume(result: string | undefined, failure: string | undefined): Promise<string>;
  abort(): void;
}

export interface AgentHost {
  request(head: string, body: Uint8Array): Exchange;
  token(): Promise<string | undefined>;
  intercept(index: number, call: string): Interception;
  notice(text: string): void;
}

export interface FleetHost {
  decide(approval: string): Promise<string>;
  pay(challenge: string): Promise<string | undefined>;
  audit(entry: string): void;
  load(): Promise<string | undefined>;
  swap(expected: string | undefined, next: string): Promise<boolean>;
}

export interface MockHost {
  run(run: string): void;
  stop(taskId: string): void;
  push(config: string, event: string): void;
}

export class Client implements Owned {
  constructor(settings: string, host: AgentHost);
  free(): void;
  card(refresh: boolean): Call;
  servedCard(): Call;
  call(request: string, contextId: string | undefined): Call;
  start(send: string): Call;
  watch(send: string, options: string): Watch;
  watchTask(taskId: string, contextId: string | undefined, options: string): Watch;
  resolve(taskId: string, contextId: string | undefined, saved: string | undefined, decision: string): Call;
  fetchFile(url: string): Call<Uint8Array>;
}

export interface Watch extends Stream {
  finish(): Call;
  stop(): void;
  outcome(): string | undefined;
}

export class Fleet implements Owned {
  constructor(settings: string, host: FleetHost);
  free(): void;
  close(): void;
  add(name: string, settings: string, host: AgentHost): void;
  remove(name: string): void;
  agents(): string;
  client(agent: string): Client;
  card(agent: string, refresh: boolean): Call;
  status(agent: string): string;
  statuses(agent: string): Stream;
  send(agent: string, send: string): Call<Handle | string>;
  retry(agent: string, taskId: string): Call<Handle | string>;
  task(agent: string, taskId: string): Call<Handle>;
  tasks(): Call;
  recover(): Call;
  revalidate(): Call;
  approvals(): Call;
  approvalLists(): Stream;
  prompts(): Stream;
  decide(id: string, by: string, decision: string): Call;
  audit(before: number | undefined, limit: number): Call;
  timeline(): string;
  timelineEntries(): Stream;
  topic(topic: string): Stream;
  cacheEntries(): string;
  cacheBytes(): number;
  cacheGet(key: string): string;
  cacheChanges(key: string): Stream;
  invalidate(key: string): void;
  clear(keys: string): void;
  dehydrate(): string;
  hydrate(saved: string): void;
  saves(): Stream;
  patch(key: string, status: string): Patch;
  webhook(agent: string, token: string, maxBody: number): Webhook;
}

export interface Patch extends Owned {
  rollback(): void;
}

export interface Webhook extends Owned {
  config(url: string): string;
  /** Each gives `[status, body]`. The first gives nothing if the request may go on. */
  refusal(token: string | undefined, authorization: string | undefined): string | undefined;
  receive(body: Uint8Array): string;
}

export interface Handle extends Owned {
  id(): string;
  state(): string;
  snapshot(withArtifacts: boolean): string;
  snapshots(): Stream;
  events(): Stream;
  chunks(artifactId: string): Stream;
  approval(): string;
  settled(): Call;
  result(): Call;
  answer(): Call;
  decide(by: string, decision: string): Call;
  respond(by: string, send: string): Call;
  cancel(): Call;
  refresh(): Call;
  artifact(id: string): Call;
  detachArtifact(id: string): string;
  evictArtifacts(): void;
  registerPush(config: string): Call;
}

export class Mock implements Owned {
  constructor(settings: string, host: MockHost);
  free(): void;
  card(): string;
  /** What a request asks, as `{ operation, params, isStream }`. */
  describe(request: string): string;
  /** The reply's body, or the data of each event. */
  respond(request: string): Stream;
  write(taskId: string, event: string): void;
  asking(text: string, calls: string): string;
  tasks(): string;
  pushConfigs(): string;
}

export function read(outcome: string): string;
