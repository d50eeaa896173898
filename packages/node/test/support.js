import { serving } from 'a2ax/testing';

export const INTERNAL = 'the agent failed with an internal error';

/**
 * Serves the agent until the test ends.
 * @param {import('node:test').TestContext} t
 * @param {Parameters<typeof serving>} given
 */
export async function served(t, ...given) {
  const client = await serving(...given);
  t.after(client.close);
  return client;
}

/**
 * Keeps the log quiet, and gives what it has so far.
 * @param {import('node:test').TestContext} t
 */
export function captureLog(t) {
  const { mock } = t.mock.method(console, 'error', () => {});
  return () => mock.calls.flatMap((call) => call.arguments).join(' ');
}
