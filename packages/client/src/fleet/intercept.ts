// Runs an interceptor step by step for the core, which holds the rest of the chain.

import type * as a2a from './a2a.js';
import { describe, errorOf } from './errors.js';
import type { Interception } from './module.js';

export interface InterceptedCall {
  operation: a2a.Operation;
  /** The operation's request, as in A2A 1.0. */
  params: Record<string, unknown>;
  /** Further headers for this call. */
  headers: Record<string, string>;
}

/**
 * Sees each call once, however often it is retried. It may change the call, look at the result, return one of its
 * own, or throw to refuse. `next` gives the operation's result as in A2A 1.0, or `undefined` once a stream is open.
 */
export type Interceptor = (call: InterceptedCall, next: (call?: InterceptedCall) => Promise<unknown>) => unknown;

export function intercept(interceptor: Interceptor, callText: string): Interception {
  let report: (step: object) => void;
  let waiting: { resolve: (result: unknown) => void; reject: (error: unknown) => void } | undefined;
  let resultText: string | undefined;
  let failure: unknown;
  const call = JSON.parse(callText) as InterceptedCall;
  const original = JSON.stringify(call.params);
  const nextStep = (): Promise<string> => new Promise((resolve) => (report = (step) => resolve(JSON.stringify(step))));

  // What has not changed is not sent back, since `JSON.parse` may have rounded its large numbers.
  const next = ({ params, headers } = call): Promise<unknown> =>
    new Promise((resolve, reject) => {
      if (waiting) throw new TypeError('wait for next() before calling it again');
      const paramsText = JSON.stringify(params);
      waiting = { resolve, reject };
      report({ next: { params: paramsText === original ? undefined : paramsText, headers } });
    });
  const run = async (): Promise<void> => {
    try {
      const text = JSON.stringify(await interceptor(call, next));
      report(text === undefined || text === resultText ? { pass: null } : { result: text });
    } catch (error) {
      report(failure !== undefined && error === failure ? { pass: null } : { error: describe(error) });
    }
  };

  return {
    start() {
      const step = nextStep();
      void run();
      return step;
    },
    resume(result, thrown) {
      const step = nextStep();
      const resumed = waiting;
      waiting = undefined;
      const value: unknown = result === undefined ? undefined : JSON.parse(result);
      resultText = JSON.stringify(value);
      failure = errorOf(thrown);
      if (failure === undefined) resumed?.resolve(value);
      else resumed?.reject(failure);
      return step;
    },
    abort() {
      waiting?.reject(new DOMException('the call was abandoned', 'AbortError'));
    },
  };
}
