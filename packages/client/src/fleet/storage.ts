/** Keeps one text: a fleet's sent tasks, approvals and audit. Several tabs or processes may share it. */
export interface FleetStorage {
  load(): Promise<string | undefined>;
  /** Compare-and-set: stores `next` and gives true only if the text is still `expected`. */
  swap(expected: string | undefined, next: string): Promise<boolean>;
}

const STORE = 'ledgers';

/** Keeps it in the browser's IndexedDB under this name, for all tabs of the origin. Give each user their own name. */
export function browserStorage(name: string): FleetStorage {
  let opening: Promise<IDBDatabase> | undefined;
  const open = (): Promise<IDBDatabase> =>
    new Promise((resolve, reject) => {
      const request = indexedDB.open('a2ax', 1);
      request.onupgradeneeded = () => request.result.createObjectStore(STORE);
      request.onerror = () => reject(request.error);
      request.onsuccess = () => {
        // The browser closes it when the user clears the site's data.
        request.result.onclose = () => (opening = undefined);
        resolve(request.result);
      };
    });

  /** Gives what was stored, once the transaction has committed. */
  async function transact(
    mode: IDBTransactionMode,
    change?: (stored: string | undefined, store: IDBObjectStore) => void,
  ): Promise<string | undefined> {
    const database = await (opening ??= open()).catch((error: unknown) => {
      opening = undefined;
      throw error;
    });
    return new Promise((resolve, reject) => {
      const transaction = database.transaction(STORE, mode);
      const store = transaction.objectStore(STORE);
      const reading = store.get(name) as IDBRequest<string | undefined>;
      reading.onsuccess = () => change?.(reading.result, store);
      transaction.oncomplete = () => resolve(reading.result);
      transaction.onabort = () => reject(transaction.error);
    });
  }

  return {
    load: () => transact('readonly'),
    async swap(expected, next) {
      const stored = await transact('readwrite', (stored, store) => {
        if (stored === expected) store.put(next, name);
      });
      return stored === expected;
    },
  };
}
