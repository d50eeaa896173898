// Messages that have been begun and not sent. They are kept apart from their composers, which come and go with the page.

import { type InputPart, newId } from '@a2ax/client';
import { type Source, useSource } from '@a2ax/client/react';
import { useSyncExternalStore } from 'react';
import type { Attached } from './attachments';

export interface MessageDraft extends Attached {
  text: string;
  /** The agent that was chosen when it was last edited. It goes to no other. */
  agent?: string;
  skillId?: string;
  tenant?: string;
  /** The same until the draft is edited, so that sending it again after a failure cannot run twice. */
  messageId?: string;
  isSending?: boolean;
  error?: Error;
}

const BLANK: MessageDraft = { text: '', files: [], json: undefined };

export function partsOf({ text, files, json }: MessageDraft): InputPart[] {
  const parts: InputPart[] = text.trim() ? [text, ...files] : [...files];
  if (json?.trim()) parts.push({ json: json.trim() });
  return parts;
}

/** The draft of one composer. */
export class DraftStore {
  readonly #listeners = new Set<() => void>();
  #draft = BLANK;

  readonly read = (): MessageDraft => this.#draft;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  edit(change: Partial<MessageDraft>): void {
    if (!this.#draft.isSending) this.#put({ ...this.#draft, ...change, messageId: newId() });
  }

  /** Clears the draft once `deliver` has succeeded. Otherwise the draft stays, with the error. */
  async send<T>(deliver: (draft: MessageDraft) => Promise<T>): Promise<T | undefined> {
    const draft = this.#draft;
    if (draft.isSending || partsOf(draft).length === 0) return undefined;
    this.#put({ ...draft, isSending: true, error: undefined });
    try {
      const sent = await deliver(draft);
      this.#put(BLANK);
      return sent;
    } catch (error) {
      this.#put({ ...draft, error: error as Error });
      return undefined;
    }
  }

  #put(draft: MessageDraft): void {
    this.#draft = draft;
    for (const listener of [...this.#listeners]) listener();
  }
}

/** Each sign-in makes a new `Hub`, so the next user finds no draft. */
const stores = new WeakMap<Source, Map<string, DraftStore>>();

function storeOf(source: Source, place: string): DraftStore {
  const byPlace = stores.get(source) ?? new Map<string, DraftStore>();
  const store = byPlace.get(place) ?? new DraftStore();
  stores.set(source, byPlace.set(place, store));
  return store;
}

/** `place` is the address of the page that the draft belongs to. */
export function useDraft(place: string): [MessageDraft, DraftStore] {
  const store = storeOf(useSource(), place);
  return [useSyncExternalStore(store.subscribe, store.read), store];
}
