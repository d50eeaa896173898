// Calls the agent for each run that the server starts, and writes what it returns or yields.

import { AsyncLocalStorage } from 'node:async_hooks';
import { Channel, encode } from './channel.js';
import { Run, RunEnded } from './run.js';

/** @import { Agent, ServeOptions } from './api.js' */

/** All that a caller learns of an exception. */
const FAILED = 'the agent failed with an internal error';
/** How long runs get to clean up once the channel has closed. The server kills a worker after two seconds. */
const CLEANUP_MILLISECONDS = 1000;

export class Worker {
  #agent;
  #channel;
  /** @type {Map<number, Run>} */
  #runs = new Map();
  /** @type {AsyncLocalStorage<{ id: number, run: Run }>} Whose timer or promise is running. */
  #current = new AsyncLocalStorage();
  /** @type {(() => void) | undefined} */
  #onIdle;

  /**
   * @param {Agent} agent
   * @param {string} address
   * @param {ServeOptions} options
   */
  constructor(agent, address, { name, description, skills, concurrency = 256, turns }) {
    this.#agent = agent;
    this.#channel = new Channel(address, (line) => this.#receive(line));
    this.#channel.send(encode({ hello: { protocol: 1, name, description, skills, concurrency, turns } }));
  }

  close() {
    this.#channel.close();
  }

  /** Works until the channel closes, and cancels what is left. */
  async untilClosed() {
    await this.#channel.closed;
    for (const [id, run] of this.#runs) this.#cancel(id, run);
    if (this.#runs.size === 0) return;
    await new Promise((resolve) => {
      this.#onIdle = () => resolve(undefined);
      setTimeout(resolve, CLEANUP_MILLISECONDS);
    });
  }

  /**
   * Fails the run whose callback or promise has thrown this with nobody to catch it. Gives false if it is no run's.
   * @param {unknown} error
   */
  blame(error) {
    const current = this.#current.getStore();
    if (!current) return false;
    const { id, run } = current;
    // Unlike the function's own error, this may come from what the run left behind, such as a pool's connection.
    const followsAbort = run.canceled && /** @type {Error | undefined} */ (error)?.name === 'AbortError';
    if (!followsAbort) report(run, error);
    if (this.#runs.has(id)) {
      this.#finish(id, run);
      // The function may still be running.
      this.#cancel(id, run);
    }
    return true;
  }

  /** @param {import('./run.js').Line} line */
  #receive(line) {
    const id = line.run;
    if (line.taskId !== undefined) {
      const run = new Run(this.#channel, line);
      this.#runs.set(id, run);
      void this.#current.run({ id, run }, () => this.#workOn(id, run));
      return;
    }
    const run = this.#runs.get(id);
    if (run && line.cancel) {
      // The function may take long to stop, and silence would get the whole worker replaced.
      this.#channel.send(encode({ run: id }), id);
      this.#cancel(id, run);
    } else if (line.synced) {
      run?._synced();
    }
  }

  /**
   * @param {number} id
   * @param {Run} run
   */
  #cancel(id, run) {
    // The signal's listeners are the run's own code.
    this.#current.run({ id, run }, () => run._cancel());
  }

  /**
   * @param {number} id
   * @param {Run} run
   */
  async #workOn(id, run) {
    try {
      const answer = await this.#agent(run);
      if (isStream(answer)) {
        for await (const piece of answer) await writePiece(run, piece);
      } else if (answer !== undefined) {
        await writePiece(run, answer);
      }
    } catch (error) {
      if (!run.canceled) report(run, error);
    }
    this.#finish(id, run);
  }

  /**
   * @param {number} id
   * @param {Run} run
   */
  #finish(id, run) {
    if (this.#runs.delete(id)) run._finish();
    if (this.#runs.size === 0) this.#onIdle?.();
  }
}

/**
 * @param {Run} run
 * @param {unknown} error
 */
function report(run, error) {
  if (error instanceof RunEnded) return;
  console.error(`The agent failed in task ${run.taskId}\n`, error);
  run._settle({ fail: FAILED });
}

/**
 * @param {unknown} answer
 * @returns {answer is AsyncIterable<unknown> | Iterable<unknown>}
 */
function isStream(answer) {
  if (typeof answer !== 'object' || answer === null) return false;
  return Symbol.asyncIterator in answer || (Symbol.iterator in answer && 'next' in answer);
}

/**
 * @param {Run} run
 * @param {unknown} piece
 */
function writePiece(run, piece) {
  // A model's stream has pieces without text.
  if (typeof piece === 'string' || piece === null || piece === undefined) return run.write(piece ?? '');
  // By its prototype's prototype, since a test runner may have an `Object` of its own.
  const prototype = Object.getPrototypeOf(piece);
  if (Array.isArray(piece) || !prototype || !Object.getPrototypeOf(prototype)) return run.writeData(piece);
  const kind = piece.constructor.name;
  throw new TypeError(`an agent returns or yields a string, a plain object, an array or nothing, not ${kind}`);
}
