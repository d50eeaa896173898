// Tests an agent through a real server. testing-api.d.ts describes each member.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';
import { text as readText } from 'node:stream/consumers';
import { findBinary } from './binary.js';
import { disableServe } from './serve.js';
import { Worker } from './worker.js';

/** @import * as api from './testing-api.js' */

// The server's worker only says where the channel is, and this process connects in its place.
const ADDRESS = "The worker's address is ";
const STAND_IN = `console.log("${ADDRESS}" + process.env.A2A_WORKER); setTimeout(() => {}, 86_400_000)`;
const READY = 'Try: a2ax send -u ';

disableServe();

/** @type {typeof api.serving} */
export async function serving(agent, { flags = [], turns } = {}) {
  const binary = findBinary();
  const home = await mkdtemp(join(tmpdir(), 'a2ax-'));
  const words = ['serve', '--worker', '--stop-on-eof', '--listen', '127.0.0.1:0', '--store', 'memory', ...flags];
  const server = spawn(binary, [...words, '--', process.execPath, '--eval', STAND_IN], { env: environment(home) });
  const exited = once(server, 'close');
  /** @type {Promise<void> | undefined} */
  let working;

  async function close() {
    // A gentler end would wait for the runs that a test has left behind.
    server.kill('SIGKILL');
    await Promise.allSettled([exited, working]);
    await rm(home, { recursive: true, force: true });
  }

  /** @type {Promise<string>} */
  const url = new Promise((resolve, reject) => {
    let greeting = '';
    let isReady = false;
    createInterface(server.stderr).on('line', (line) => {
      if (isReady) {
        // Test runners show all that is printed, and the rest is a line for each run.
        if (/ (WARN|ERROR) /.test(line)) console.error(line);
      } else if (line.startsWith(ADDRESS)) {
        working = new Worker(agent, line.slice(ADDRESS.length), { turns }).untilClosed();
      } else if (line.startsWith(READY)) {
        isReady = true;
        resolve(line.slice(READY.length).replace(/ .*/, ''));
      } else {
        greeting += `${line}\n`;
      }
    });
    exited.then(() => reject(new Error(`the server did not start:\n${greeting}`)), reject);
  });
  try {
    return new Client(await url, home, close);
  } catch (error) {
    await close();
    throw error;
  }
}

/** @implements {api.Client} */
class Client {
  #home;

  /**
   * @param {string} url
   * @param {string} home
   * @param {() => Promise<void>} close
   */
  constructor(url, home, close) {
    this.url = url;
    this.#home = home;
    this.close = close;
  }

  /** @type {api.Client['send']} */
  send(text, { after, wait = true, ...attachments } = {}) {
    const conversation = after ? ['--context-id', after.contextId] : [];
    return this.#call(['send', ...conversation, ...(wait ? [] : ['--async'])], text, attachments);
  }

  /** @type {api.Client['reply']} */
  reply(task, text, attachments) {
    return this.#call(['task', 'reply', task.id], text, attachments);
  }

  /** @type {api.Client['approve']} */
  approve(task, changed) {
    const decision = changed ? ['--arguments', JSON.stringify(changed)] : ['--approve'];
    return this.#call(['task', 'reply', task.id, ...decision]);
  }

  /** @type {api.Client['deny']} */
  deny(task, reason) {
    return this.#call(['task', 'reply', task.id, `--deny=${reason}`]);
  }

  /** @type {api.Client['wait']} */
  wait(task) {
    return this.#call(['task', 'get', '--wait', task.id]);
  }

  /** @type {api.Client['cancel']} */
  cancel(task) {
    return this.#call(['task', 'cancel', task.id]);
  }

  /**
   * @param {string[]} words
   * @param {api.Attachments} attachments
   * @returns {Promise<api.Task>}
   */
  async #call(words, text = '', attachments = {}) {
    const { data = [], files = {} } = attachments;
    const folder = await mkdtemp(join(this.#home, 'attached-'));
    for (const [name, content] of Object.entries(files)) {
      const path = join(folder, basename(name));
      await writeFile(path, content);
      words.push('--file', path);
    }
    for (const value of data) words.push('--data', JSON.stringify(value));
    const printed = await this.#a2ax([...words, '-o', 'reading', ...(text ? ['-'] : [])], text);
    const reading = JSON.parse(printed.slice(printed.trimEnd().lastIndexOf('\n') + 1));
    return {
      id: reading.taskId,
      contextId: reading.contextId,
      state: reading.state,
      answer: reading.answer,
      data: reading.data ?? [],
      files: reading.files ? await this.#download(reading.taskId) : {},
      question: reading.asked?.text,
      calls: reading.asked?.calls ?? [],
      reason: reading.reason,
      progress: reading.progress,
    };
  }

  /** @param {string} taskId */
  async #download(taskId) {
    const folder = await mkdtemp(join(this.#home, 'saved-'));
    await this.#a2ax(['task', 'download', taskId, '--dir', folder]);
    /** @type {Record<string, Buffer>} */
    const files = {};
    for (const name of await readdir(folder)) files[name] = await readFile(join(folder, name));
    return files;
  }

  /** @param {string[]} words */
  async #a2ax(words, text = '') {
    const child = spawn(findBinary(), ['-u', this.url, ...words], { cwd: this.#home, env: environment(this.#home) });
    // A command that fails early does not read its input.
    child.stdin.on('error', () => {}).end(text);
    const [printed, said, [status]] = await Promise.all([
      readText(child.stdout),
      readText(child.stderr),
      once(child, 'close'),
    ]);
    // From 6 to 9, the status says how the task stands.
    if (![0, 6, 7, 8, 9].includes(status)) throw new Error(`a2ax ${words[0]} failed: ${said.trim()}`);
    return printed;
  }
}

/**
 * Without the developer's own settings for a2ax, and with no proxy on the way to loopback.
 * @param {string} home
 */
function environment(home) {
  const kept = Object.entries(process.env).filter(([name]) => !/^(A2AX?|OTEL)_/.test(name));
  return { ...Object.fromEntries(kept), A2AX_HOME: home, NO_PROXY: '*', no_proxy: '*' };
}
