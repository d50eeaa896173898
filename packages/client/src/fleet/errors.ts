// What a fleet or a client throws. The core says what went wrong, and this gives it a class.

import type * as a2a from './a2a.js';

/** What an agent asks to be paid, by x402. */
export interface Challenge {
  version: number;
  /** Any one will do. An amount is decimal digits, in the asset's smallest unit. */
  offers: { scheme: string; network: string; amount: string; asset: string; payTo: string }[];
  /** The challenge as it came, for whatever signs the payment. */
  json: string;
}

type CallCode =
  | 'no-card'
  | 'no-interface'
  | 'other-host'
  | 'unsafe-address'
  | 'token'
  | 'unsendable'
  | 'unreachable'
  | 'interrupted'
  | 'blocked'
  | 'timed-out'
  | 'refused'
  | 'http'
  | 'too-large'
  | 'malformed'
  | 'outcome-unknown'
  | 'incomplete'
  | 'payment';
type ApprovalCode = 'not-open' | 'not-paused' | 'cannot-decide' | 'denied' | 'resume-failed' | 'resume-unknown';
type OtherCode = 'setting' | 'unknown-agent' | 'ended' | 'not-understood' | 'evicted' | 'storage' | 'closed' | 'other';
export type ErrorCode = CallCode | ApprovalCode | OtherCode;

/** An error as the core describes it. */
interface Failure {
  class?: 'call' | 'approval';
  code: ErrorCode;
  message: string;
  status?: number;
  reason?: string;
  rpcCode?: number;
  mayHaveRun?: boolean;
  isTransient?: boolean;
  task?: a2a.Task;
  challenge?: Challenge;
}

/** The base of every error that a fleet or a client throws, but for an abort's reason. */
export class A2AError extends Error {
  override readonly name: string = 'A2AError';
  readonly code: ErrorCode;

  constructor(failure: Failure) {
    super(failure.message);
    this.code = failure.code;
  }
}

/** A call to an agent failed. */
export class CallError extends A2AError {
  override readonly name: string = 'CallError';
  /** The HTTP status, if the reply had an error status and no A2A error. */
  readonly status?: number;
  /** The kind of refusal, such as `TASK_NOT_FOUND`. */
  readonly reason?: string;
  /** Its JSON-RPC code, such as -32001. */
  readonly rpcCode?: number;
  /** Whether the agent may have acted on the request. */
  readonly mayHaveRun: boolean;
  /** Whether the same call may well succeed later. */
  readonly isTransient: boolean;

  constructor(failure: Failure) {
    super(failure);
    this.status = failure.status;
    this.reason = failure.reason;
    this.rpcCode = failure.rpcCode;
    this.mayHaveRun = failure.mayHaveRun ?? false;
    this.isTransient = failure.isTransient ?? false;
  }
}

/** The browser kept the agent's reply from this page. */
export class CorsError extends CallError {
  override readonly name = 'CorsError';
}

/** The agent wants to be paid, and was not. */
export class PaymentError extends CallError {
  override readonly name = 'PaymentError';
  readonly challenge: Challenge;

  constructor(failure: Failure, challenge: Challenge) {
    super(failure);
    this.challenge = challenge;
  }
}

/** A question could not be decided, or was denied. */
export class ApprovalError extends A2AError {
  override readonly name = 'ApprovalError';
}

/** A task failed, was rejected or was canceled. */
export class TaskEndedError extends A2AError {
  override readonly name = 'TaskEndedError';
  readonly task: a2a.Task;

  constructor(failure: Failure, task: a2a.Task) {
    super(failure);
    this.task = task;
  }
}

/** The core throws a `Failure` as JSON text. Anything else is not its own, and passes as it is. */
export function errorOf(thrown: unknown): unknown {
  if (typeof thrown !== 'string') return thrown;
  const failure = JSON.parse(thrown) as Failure;
  if (failure.task) return new TaskEndedError(failure, failure.task);
  if (failure.challenge) return new PaymentError(failure, failure.challenge);
  if (failure.code === 'blocked') return new CorsError(failure);
  if (failure.class === 'call') return new CallError(failure);
  if (failure.class === 'approval') return new ApprovalError(failure);
  return new A2AError(failure);
}

/** The message of an error and of its causes. Node's `fetch` says only "fetch failed" by itself. */
export function describe(error: unknown): string {
  const messages: string[] = [];
  for (let at = error; at instanceof Error && messages.length < 4; at = at.cause) {
    messages.push(at.message || ('code' in at ? String(at.code) : at.name));
  }
  return messages.length > 0 ? messages.join(': ') : String(error);
}
