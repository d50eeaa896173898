import { useSyncExternalStore } from 'react';

function subscribe(changed: () => void): () => void {
  addEventListener('storage', changed);
  return () => removeEventListener('storage', changed);
}

/** A setting that outlives the page, and that this hub's other tabs follow. */
export class Stored {
  readonly #key: string;

  constructor(name: string) {
    this.#key = `a2ax:${location.pathname}:${name}`;
  }

  readonly get = (): string | null => localStorage.getItem(this.#key);

  set(value: string | null): void {
    if (value === null) localStorage.removeItem(this.#key);
    else localStorage.setItem(this.#key, value);
    dispatchEvent(new Event('storage'));
  }
}

export function useStored(setting: Stored): string | null {
  return useSyncExternalStore(subscribe, setting.get);
}
