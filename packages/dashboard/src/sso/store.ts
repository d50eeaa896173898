// The one grant that this hub's tabs share.
//
// It is in IndexedDB, because a tab may not see another's write to localStorage yet when it gets the lock. It would
// then use a refresh token twice, for which an issuer ends the whole grant.

export interface Grant {
  /** Names the sign-in, whichever tokens it has now. */
  id: string;
  accessToken: string;
  refreshToken: string | null;
  renewAt: number;
  expiresAt: number;
}

const NAME = `a2ax:${location.pathname}:grant`;
const TABLE = 'grant';

async function transact<T>(mode: IDBTransactionMode, act: (table: IDBObjectStore) => IDBRequest<T>): Promise<T> {
  const failure = (cause: unknown): Error => new Error("the browser's storage cannot be used", { cause });
  const database = await new Promise<IDBDatabase>((resolve, reject) => {
    const opening = indexedDB.open(NAME);
    opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE);
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(failure(opening.error));
  });
  return new Promise<T>((resolve, reject) => {
    const transaction = database.transaction(TABLE, mode);
    const request = act(transaction.objectStore(TABLE));
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(failure(transaction.error));
  }).finally(() => database.close());
}

export async function readGrant(id: string): Promise<Grant | undefined> {
  const grant = await transact('readonly', (table) => table.get(TABLE) as IDBRequest<Grant | undefined>);
  return grant?.id === id ? grant : undefined;
}

export async function writeGrant(grant: Grant): Promise<void> {
  await transact('readwrite', (table) => table.put(grant, TABLE));
}

export async function removeGrant(): Promise<void> {
  await transact('readwrite', (table) => table.clear());
}

let lastTurn: Promise<unknown> = Promise.resolve();

/** Runs `change` while no other tab changes the grant. A page without HTTPS has no locks, and orders only its own. */
export async function exclusively<T>(change: () => Promise<T>): Promise<T> {
  if (isSecureContext) return navigator.locks.request(NAME, change);
  const turn = lastTurn.then(change, change);
  lastTurn = turn;
  return turn;
}
