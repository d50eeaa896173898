import type { Input } from '../input.js';
import type * as wire from '../wire.js';
import type { Scope } from './core.js';
import { decisionText, type FleetDecision } from './decision.js';
import type { Challenge } from './errors.js';
import type * as wasm from './module.js';
import type { Waiting } from './options.js';

/** A question or a payment that waits. `taskId` is empty for the payment of a first message. */
export interface Approval extends wire.Prompt {
  /** Set if `need` is `x402-payment`. */
  challenge: Challenge | null;
}

export interface Deciding extends Waiting {
  /** Who the audit names. `application` by default. */
  by?: string;
}

export const APPLICATION = 'application';

/** What waits for a person. Each is decided once, whoever else is looking at it. */
export class Approvals {
  readonly #scope: Scope;
  readonly #core: wasm.Fleet;

  /** @internal */
  constructor(scope: Scope, core: wasm.Fleet) {
    this.#scope = scope;
    this.#core = core;
  }

  /** Oldest first. */
  list(): Promise<Approval[]> {
    return this.#scope.call(() => this.#core.approvals());
  }

  /** Calls the listener with the list soon, and whenever it differs. Gives the way to stop. */
  subscribe(listener: (open: Approval[]) => void, onError?: (error: unknown) => void): () => void {
    return this.#scope.subscribe(() => this.#core.approvalLists(), listener, onError);
  }

  /** Each as it opens, or opens again after a failed answer, beginning with those that are open now. */
  prompts(options: Waiting = {}): AsyncGenerator<Approval, void> {
    return this.#scope.iterate(() => this.#core.prompts(), options.signal);
  }

  /**
   * Resolves once the agent has the decision, with the task's state just after it. Throws an `ApprovalError`
   * with the code `not-open` if somebody else was first. After `cannot-decide` the approval is still open.
   */
  async decide(id: string, decision: FleetDecision, options: Deciding = {}): Promise<wire.TaskState> {
    const text = await decisionText(decision);
    return this.#scope.call(() => this.#core.decide(id, options.by ?? APPLICATION, text), options.signal);
  }

  /** Approves a question, or answers it if there is an answer. */
  async approve(id: string, answer?: Input, options?: Deciding): Promise<void> {
    await this.decide(id, { action: 'approve', message: answer }, options);
  }

  /** Declines the calls at the agent where `abilities.decline`. Otherwise nothing is sent, and the task stays paused. */
  async deny(id: string, reason?: string, options?: Deciding): Promise<void> {
    await this.decide(id, { action: 'deny', reason }, options);
  }

  async pay(id: string, options?: Deciding): Promise<void> {
    await this.decide(id, { action: 'pay' }, options);
  }

  /** Newest first, from those whose id is below `before`. 50 by default. */
  audit({ before, limit = 50 }: { before?: number; limit?: number } = {}): Promise<wire.AuditEntry[]> {
    return this.#scope.call(() => this.#core.audit(before, limit));
  }
}
