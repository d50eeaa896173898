// The connection to the server: JSON lines both ways, written in batches and with backpressure.

import { connect } from 'node:net';
import { performance } from 'node:perf_hooks';

const MAX_LINE_BYTES = 32 << 20;
const BATCH_CHARACTERS = 64 << 10;
const BATCH_MILLISECONDS = 5;
// JSON.stringify writes no other `\u` escape in this range. An escaped backslash is matched only to be passed over.
const HALF_A_PAIR = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;

export const DONE = Promise.resolve();

/**
 * Refuses here, within the run at fault, what would make the server restart the whole worker.
 * @param {object} line
 */
export function encode(line) {
  let json = JSON.stringify(line);
  // Half a surrogate pair is not UTF-8.
  if (json.includes('\\ud')) json = json.replace(HALF_A_PAIR, (found) => (found === '\\\\' ? found : '\ufffd'));
  if (json.length * 3 >= MAX_LINE_BYTES && Buffer.byteLength(json) + 1 >= MAX_LINE_BYTES) {
    throw new RangeError('this value is over 32 MiB as JSON; send it in smaller pieces');
  }
  return `${json}\n`;
}

export class Channel {
  #socket;
  #unread = '';
  /** @type {string[]} */
  #unsent = [];
  #unsentCharacters = 0;
  /** @type {Map<number, number>} For each run whose last unsent line is a text, the index of that line. */
  #lastTexts = new Map();
  #isFlushDue = false;
  #hasTimer = false;
  #flushBy = 0;
  /** @type {Promise<void> | undefined} */
  #draining;

  /**
   * @param {string} address
   * @param {(line: import('./run.js').Line) => void} receive
   */
  constructor(address, receive) {
    this.#socket = connect(address).setEncoding('utf8');
    this.#socket.on('data', (/** @type {string} */ data) => {
      this.#flushBy = performance.now() + BATCH_MILLISECONDS;
      const lines = data.split('\n');
      lines[0] = this.#unread + lines[0];
      this.#unread = lines.pop() ?? '';
      for (const line of lines) receive(JSON.parse(line));
    });
    /** @type {Promise<void>} Rejects only if there never was a connection. */
    this.closed = new Promise((resolve, reject) => {
      let failed = reject;
      this.#socket.on('connect', () => (failed = () => {}));
      this.#socket.on('error', (error) => failed(error));
      this.#socket.on('close', () => resolve());
    });
  }

  close() {
    this.#socket.destroy();
  }

  /**
   * The lines of one turn of the event loop go out in one write, and so do texts that come in quick order.
   * @param {string} line
   * @param {number} [run] Whose line it is.
   * @param {boolean} [isText]
   */
  send(line, run = -1, isText = false) {
    if (isText) this.#lastTexts.set(run, this.#unsent.length);
    else this.#lastTexts.delete(run);
    this.#unsent.push(line);
    this.#unsentCharacters += line.length;

    if (performance.now() > this.#flushBy) {
      // Not left to the timer, which an agent that computes between its tokens would hold up.
      this.#flush();
    } else if (!isText) {
      this.#flushSoon();
    } else if (!this.#hasTimer) {
      this.#hasTimer = true;
      setTimeout(() => {
        this.#hasTimer = false;
        this.#flush();
      }, BATCH_MILLISECONDS);
    }
  }

  /**
   * Joins the run's last text if that is still here, since the server commits one line at once.
   * @param {number} run
   */
  sendEnd(run) {
    const index = this.#lastTexts.get(run);
    if (index === undefined) this.send(`{"run":${run},"end":true}\n`, run);
    else this.#unsent[index] = `${this.#unsent[index]?.slice(0, -'}\n'.length)},"end":true}\n`;
    this.#flushSoon();
  }

  /** Backpressure: waits while the server is behind. */
  room() {
    if (this.#unsentCharacters < BATCH_CHARACTERS && !this.#socket.writableNeedDrain) return DONE;
    this.#flush();
    this.#draining ??= new Promise((resolve) => {
      const done = () => {
        this.#socket.off('drain', later).off('close', later);
        this.#draining = undefined;
        resolve();
      };
      // Other runs, and a cancel of this one, get their turn even if the server keeps up.
      const later = () => setImmediate(done);
      if (this.#socket.writableNeedDrain) this.#socket.once('drain', later).once('close', later);
      else later();
    });
    return this.#draining;
  }

  #flushSoon() {
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    setImmediate(() => {
      this.#isFlushDue = false;
      this.#flush();
    });
  }

  #flush() {
    const batch = this.#unsent.join('');
    this.#unsent = [];
    this.#unsentCharacters = 0;
    this.#lastTexts.clear();
    if (batch && this.#socket.writable) this.#socket.write(batch);
    this.#flushBy = performance.now() + BATCH_MILLISECONDS;
  }
}
