// What an agent can read and do while it works on one message. api.d.ts describes each member.

import { DONE, encode } from './channel.js';

/** @import * as api from './api.js' */
/** @import { Channel } from './channel.js' */

/**
 * A line from the server. Only one that starts a run has more than `run`, `cancel` and `synced`.
 * @typedef {Pick<api.Run, 'text' | 'taskId' | 'contextId' | 'contextKey' | 'caller' | 'attempt'>
 *   & Partial<Pick<api.Run, 'data' | 'conversation' | 'state' | 'conversationState' | 'followUp'>>
 *   & Partial<Pick<api.Run, 'tenant' | 'metadata' | 'messageMetadata' | 'traceparent'>>
 *   & { run: number, cancel?: true, synced?: true }
 *   & { files?: { name?: string, mediaType?: string, bytes?: string, url?: string }[] }
 *   & { decision?: Pick<api.Decision, 'kind'> & Partial<api.Decision> }} Line
 */

const MAX_FILE_BYTES = 23 << 20;
const CHUNK_CHARACTERS = 1 << 20;

/** Unwinds an agent that has asked, failed or rejected. */
export class RunEnded extends Error {
  constructor() {
    super('the run has ended; if you catch this, throw it again');
  }
}

/** @implements {api.Run} */
export class Run {
  #channel;
  #id;
  /** @type {string | undefined} */
  #ending;
  #isOver = false;
  /** The first half of a character whose second half has yet to be written. */
  #halfCharacter = '';
  /** @type {{ resolve: () => void, reject: (error: unknown) => void }[]} */
  #syncs = [];
  /** @type {AbortController | undefined} Made on demand, since it costs more than all the rest of a run. */
  #controller;
  canceled = false;

  /**
   * @param {Channel} channel
   * @param {Line} start
   */
  constructor(channel, start) {
    this.#channel = channel;
    this.#id = start.run;
    this.text = start.text;
    this.data = start.data ?? [];
    this.files = (start.files ?? []).map(({ name, mediaType, bytes, url }) => {
      return { name, mediaType, url, content: bytes === undefined ? undefined : Buffer.from(bytes, 'base64') };
    });
    this.conversation = start.conversation ?? [];
    this.state = start.state;
    this.conversationState = start.conversationState;
    this.followUp = start.followUp ?? false;
    const { decision } = start;
    this.decision = decision && { arguments: {}, reason: '', ...decision, approved: decision.kind === 'approved' };
    this.caller = start.caller;
    this.tenant = start.tenant;
    this.taskId = start.taskId;
    this.contextId = start.contextId;
    this.contextKey = start.contextKey;
    this.attempt = start.attempt;
    this.metadata = start.metadata ?? {};
    this.messageMetadata = start.messageMetadata ?? {};
    this.traceparent = start.traceparent;
  }

  get signal() {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  /** @param {string} text */
  write(text) {
    if (typeof text !== 'string') {
      throw new TypeError(`write takes a string, not ${typeof text}; see writeData and writeFile`);
    }
    this.#requireRunning();
    for (let offset = 0; offset < text.length; offset += CHUNK_CHARACTERS) {
      let chunk = this.#halfCharacter + text.slice(offset, offset + CHUNK_CHARACTERS);
      this.#halfCharacter = isHighSurrogate(chunk.charCodeAt(chunk.length - 1)) ? chunk.slice(-1) : '';
      if (this.#halfCharacter) chunk = chunk.slice(0, -1);
      if (chunk) this.#channel.send(encode({ run: this.#id, text: chunk }), this.#id, true);
    }
    return this.#channel.room();
  }

  /** @type {api.Run['writeData']} */
  writeData(data, name) {
    this.#send({ data: present(data), name });
    return this.#channel.room();
  }

  /** @type {api.Run['writeFile']} */
  writeFile(name, content, mediaType) {
    if (!ArrayBuffer.isView(content)) throw new TypeError("a file's content is a Buffer or a Uint8Array");
    if (content.byteLength > MAX_FILE_BYTES) {
      throw new RangeError(`${name} is over 23 MiB; send it in several files, or send a link to it`);
    }
    const bytes = Buffer.from(content.buffer, content.byteOffset, content.byteLength).toString('base64');
    this.#send({ bytes, name, mediaType });
    return this.#channel.room();
  }

  /** @type {api.Run['progress']} */
  progress(note) {
    this.#send({ progress: note });
    return this.#channel.room();
  }

  /** @type {api.Run['save']} */
  save(state) {
    this.#send({ state: present(state), sync: true });
    this.state = state;
    /** @type {Promise<void>} */
    const synced = new Promise((resolve, reject) => this.#syncs.push({ resolve, reject }));
    // An agent need not wait for it.
    synced.catch(() => {});
    return synced;
  }

  /** @type {api.Run['saveConversation']} */
  saveConversation(state) {
    this.#send({ conversationState: present(state) });
    this.conversationState = state;
    return DONE;
  }

  /** @type {api.Run['ask']} */
  ask(question, { state } = {}) {
    return this.#endWith({ ask: words(question), state });
  }

  /** @type {api.Run['needAuth']} */
  needAuth(question, { state } = {}) {
    return this.#endWith({ auth: words(question), state });
  }

  /** @type {api.Run['confirm']} */
  confirm(calls, question, { edits = false, answers = false, state } = {}) {
    const listed = calls.map((call) => ({ id: call.id, name: call.name, arguments: call.arguments }));
    return this.#endWith({ confirm: listed, ask: question, accepts: { edits, answers }, state });
  }

  /** @type {api.Run['fail']} */
  fail(reason) {
    return this.#endWith({ fail: words(reason) });
  }

  /** @type {api.Run['reject']} */
  reject(reason) {
    return this.#endWith({ reject: words(reason) });
  }

  /** @type {api.Run['retry']} */
  retry(reason) {
    return this.#endWith({ retry: words(reason) });
  }

  #requireRunning() {
    if (this.canceled) throw this.signal.reason;
    if (this.#isOver) throw new Error('this run has ended; wait for what writes to it before the agent returns');
  }

  /** @param {object} line */
  #send(line) {
    this.#requireRunning();
    this.#channel.send(encode({ run: this.#id, ...line }), this.#id);
  }

  /**
   * @param {object} line
   * @returns {never}
   */
  #endWith(line) {
    this.#requireRunning();
    this._settle(line);
    throw new RunEnded();
  }

  // The worker calls the rest.

  /**
   * The first ending counts, even if the agent catches `RunEnded`.
   * @param {object} line
   */
  _settle(line) {
    this.#ending ??= encode({ run: this.#id, ...line, end: true });
  }

  _synced() {
    this.#syncs.shift()?.resolve();
  }

  _cancel() {
    this.canceled = true;
    this.#controller ??= new AbortController();
    this.#controller.abort();
    for (const { reject } of this.#syncs.splice(0)) reject(this.signal.reason);
  }

  _finish() {
    this.#isOver = true;
    if (this.#ending === undefined) this.#channel.sendEnd(this.#id);
    else this.#channel.send(this.#ending, this.#id);
  }
}

/** @param {number} code */
function isHighSurrogate(code) {
  return code >= 0xd800 && code <= 0xdbff;
}

/**
 * The server ignores a null, so the call would do nothing.
 * @param {unknown} value
 */
function present(value) {
  if (value === null || value === undefined) {
    throw new TypeError(`${value} cannot be sent or saved; use an empty value such as {}`);
  }
  return value;
}

/**
 * Without them, the task would complete.
 * @param {unknown} text
 */
function words(text) {
  if (typeof text !== 'string') throw new TypeError(`a question or a reason is a string, not ${typeof text}`);
  return text;
}
