// The approvals that the user has begun to decide. They are kept apart from their cards, because the
// feed drops a prompt as soon as anybody decides it, and while an answer is on its way.

import { HubError, type Prompt } from '@a2ax/client';
import { type Source, useSource } from '@a2ax/client/react';
import { useSyncExternalStore } from 'react';
import { BLANK, type Choice, decisionOf, type Draft, hasContent } from './draft';

export type Attempt =
  | { state: 'sending' | 'done'; choice: Choice }
  /** It was recorded, and its task failed at once. */
  | { state: 'failed'; choice: Choice }
  /** It was not sent, because of something in the draft. */
  | { state: 'invalid'; choice: Choice; error: Error }
  /** `lost`: the approval was no longer open. `refused`: it was not taken. `unknown`: no reply came. */
  | { state: 'lost' | 'refused' | 'unknown'; choice: Choice; error: Error };

export interface Work {
  prompt: Prompt;
  draft: Draft;
  attempt?: Attempt;
}

export class Desk {
  readonly #source: Source;
  readonly #listeners = new Set<() => void>();
  #work: ReadonlyMap<string, Work> = new Map();

  constructor(source: Source) {
    this.#source = source;
  }

  /** By prompt id. It is the same object until something changes. */
  readonly read = (): ReadonlyMap<string, Work> => this.#work;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  edit(prompt: Prompt, change: Partial<Draft>): void {
    const { draft = BLANK, attempt } = this.#work.get(prompt.id) ?? {};
    const stillTrue = attempt?.state === 'invalid' ? undefined : attempt;
    this.#put({ prompt, draft: { ...draft, ...change }, attempt: stillTrue });
  }

  async decide(prompt: Prompt, choice: Choice): Promise<void> {
    const { draft = BLANK, attempt } = this.#work.get(prompt.id) ?? {};
    if (attempt?.state === 'sending') return;
    let decision;
    try {
      decision = decisionOf(choice, prompt, draft);
    } catch (error) {
      return this.#put({ prompt, draft, attempt: { state: 'invalid', choice, error: error as Error } });
    }
    this.#put({ prompt, draft, attempt: { state: 'sending', choice } });
    try {
      const state = await this.#source.decide(prompt.id, decision);
      if (state === 'TASK_STATE_FAILED') return this.#put({ prompt, draft, attempt: { state: 'failed', choice } });
      // The draft may hold a credential.
      this.#put({ prompt, draft: BLANK, attempt: { state: 'done', choice } });
    } catch (error) {
      const state = failureOf(error);
      // The decision that closed the approval may be the user's own earlier one.
      const earlierMayHaveWon = state === 'lost' && attempt?.state === 'unknown';
      this.#put({ prompt, draft, attempt: earlierMayHaveWon ? attempt : { state, choice, error: error as Error } });
    }
  }

  dismiss(promptId: string): void {
    this.#replace(new Map([...this.#work].filter(([id]) => id !== promptId)));
  }

  #put(work: Work): void {
    this.#replace(new Map(this.#work).set(work.prompt.id, work));
  }

  #replace(work: ReadonlyMap<string, Work>): void {
    this.#work = work;
    for (const listener of [...this.#listeners]) listener();
  }
}

function failureOf(error: unknown): 'lost' | 'refused' | 'unknown' {
  if (!(error instanceof HubError)) return 'refused';
  if (error.status === undefined || error.isFromProxy) return 'unknown';
  return error.status === 404 ? 'lost' : 'refused';
}

/** Signing out makes a new `Hub`, so the next user finds no draft. */
const desks = new WeakMap<Source, Desk>();

export function useDesk(): Desk {
  const source = useSource();
  const desk = desks.get(source) ?? new Desk(source);
  desks.set(source, desk);
  return desk;
}

export function useWork(promptId: string): Work | undefined {
  const desk = useDesk();
  return useSyncExternalStore(desk.subscribe, () => desk.read().get(promptId));
}

/** The prompts whose cards must stay although they are not among the `open`. */
export function useHeldPrompts(open: readonly Prompt[]): Prompt[] {
  const desk = useDesk();
  const all = useSyncExternalStore(desk.subscribe, desk.read);
  const openIds = new Set(open.map(({ id }) => id));
  const isUnfinished = ({ prompt, draft, attempt }: Work): boolean =>
    attempt ? attempt.state !== 'done' : hasContent(prompt, draft);
  return [...all.values()]
    .filter((work) => !openIds.has(work.prompt.id) && isUnfinished(work))
    .map(({ prompt }) => prompt);
}
