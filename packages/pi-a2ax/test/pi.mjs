// A real pi in RPC mode, with this package installed from its tarball.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { A2AX, folder, pack, prepare, run, scriptedModel, start } from '../../../e2e/hosts/support.mjs';

const PI = join(import.meta.dirname, '../node_modules/.bin/pi');
const HUNG_MS = 120_000;

const unpacked = folder();
await prepare('tar', ['-xzf', await pack('pi-a2ax'), '-C', unpacked]);
const model = await scriptedModel();

/** The body of the last request to the model. */
export const lastPrompt = { text: '' };
model.on('request', (request) => {
  lastPrompt.text = '';
  request.on('data', (chunk) => (lastPrompt.text += chunk));
});

/** The environment of a new user, who has installed the package. */
export async function newUser() {
  const env = { PI_OFFLINE: '1', PI_CODING_AGENT_DIR: folder(), A2AX_HOME: folder(), A2AX_BIN: A2AX };
  const providers = {
    local: { baseUrl: `${model.url}/v1`, api: 'openai-completions', apiKey: 'unused', models: [{ id: 'scripted' }] },
  };
  writeFileSync(join(env.PI_CODING_AGENT_DIR, 'models.json'), JSON.stringify({ providers }));
  await prepare(PI, ['install', join(unpacked, 'package')], { env });
  return env;
}

const FLAGS = ['--no-session', '--provider', 'local', '--model', 'scripted'];

/** What pi prints when it has no user to talk to. */
export const printed = (env, prompt) =>
  prepare('sh', ['-c', '"$@" </dev/null', 'sh', PI, ...FLAGS, '-p', prompt], { env, cwd: folder() });

export class Pi {
  #unread = [];
  #arrivals = new EventEmitter();
  #prompts = 0;

  constructor(env) {
    this.env = env;
    this.child = start(PI, ['--mode', 'rpc', ...FLAGS], { env, cwd: folder(), stdio: ['pipe', 'pipe', 'inherit'] });
    let partial = '';
    this.child.stdout.setEncoding('utf8').on('data', (chunk) => {
      const lines = (partial + chunk).split('\n');
      partial = lines.pop();
      this.#unread.push(...lines.map((line) => JSON.parse(line)));
      this.#arrivals.emit('event');
    });
  }

  send(message) {
    this.child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** Takes the first unread event that matches, waiting for it if need be. */
  async next(matches) {
    const signal = AbortSignal.timeout(HUNG_MS);
    for (;;) {
      const at = this.#unread.findIndex(matches);
      if (at >= 0) return this.#unread.splice(at, 1)[0];
      await once(this.#arrivals, 'event', { signal }).catch(() =>
        assert.fail(`no ${matches} in ${JSON.stringify(this.#unread)}`),
      );
    }
  }

  /** Waits for a notice or a posted message. */
  async says(pattern) {
    return textOf(await this.next((event) => pattern.test(textOf(event) ?? '')));
  }

  /** Runs a command, and gives all that it said. */
  async type(message) {
    const id = String((this.#prompts += 1));
    this.#unread = [];
    this.send({ id, type: 'prompt', message });
    await this.next((event) => event.type === 'response' && event.id === id);
    return this.#unread.flatMap((event) => textOf(event) ?? []).join('\n');
  }

  /** Has the model call a tool, and gives the tool's result. */
  async tool(tool, args) {
    this.#unread = [];
    this.send({ type: 'prompt', message: JSON.stringify({ tool, arguments: args }) });
    const { result, isError } = await this.next(({ type }) => type === 'tool_execution_end');
    await this.next(({ type }) => type === 'agent_settled');
    return { text: result.content[0].text, isError };
  }

  /** Waits for a dialog. `reply` is `{value}`, `{confirmed}` or `{cancelled}`. */
  async dialog() {
    const { id, ...dialog } = await this.next(({ method }) => ['input', 'confirm', 'select'].includes(method));
    return { ...dialog, reply: (reply) => this.send({ type: 'extension_ui_response', id, ...reply }) };
  }

  /** The same user's a2ax in a terminal. */
  async terminal(...args) {
    return (await run(A2AX, args, { env: this.env })).stdout;
  }

  async quit() {
    this.child.ref();
    this.child.stdin.end();
    await once(this.child, 'exit');
  }
}

function textOf({ type, method, message }) {
  if (method === 'notify') return message;
  return type === 'message_end' && message.role === 'custom' ? message.content : undefined;
}
