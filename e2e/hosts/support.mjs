// What the tests of both host packages share. Whatever is started here ends with the test process.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const root = join(import.meta.dirname, '../..');
const HUNG_MS = 300_000;

export const PEERS = join(root, 'e2e/peers/peers');
export const A2AX = join(process.env.CARGO_TARGET_DIR ?? join(root, 'target'), 'debug/a2ax');

const children = [];
const scratch = mkdtempSync(join(tmpdir(), 'a2ax-hosts-'));
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

export const folder = () => mkdtempSync(join(scratch, 'f'));

export function start(program, args, { env, ...options } = {}) {
  const child = spawn(program, args, { stdio: 'ignore', ...options, env: { ...process.env, ...env } });
  children.push(child);
  child.unref();
  return child;
}

export function run(program, args, { env, ...options } = {}) {
  return new Promise((resolve) => {
    const settings = { timeout: HUNG_MS, ...options, env: { ...process.env, ...env } };
    execFile(program, args, settings, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

/** Runs a step that must work, and gives its output. */
export async function prepare(program, args, options) {
  const { code, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} ended with ${code}\n${stdout}${stderr}`);
  return stdout.trim();
}

/** The path of the package's tarball. */
export async function pack(name) {
  const into = folder();
  const printed = await prepare('npm', ['pack', '--silent', '--pack-destination', into], {
    cwd: join(root, 'packages', name),
  });
  return join(into, printed.split('\n').at(-1));
}

export async function until(what, probe) {
  for (const deadline = Date.now() + HUNG_MS; Date.now() < deadline; await sleep(100)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export const answers = (url) =>
  until(url, () =>
    fetch(url).then(
      ({ ok }) => ok,
      () => false,
    ),
  );

export async function listen(handler, port = 0) {
  const server = createServer(handler).listen(port, '127.0.0.1').unref();
  await once(server, 'listening');
  return Object.assign(server, { url: `http://127.0.0.1:${server.address().port}` });
}

// Peers and n8n also use the port after their own, so they cannot be given port 0. The kernel hands out none of these.
let nextPort = 25_000 + (process.pid % 20) * 48;
export async function twoFreePorts() {
  const port = (nextPort += 2);
  const probes = await Promise.allSettled([listen(undefined, port), listen(undefined, port + 1)]);
  await Promise.all(probes.map(({ value }) => value && once(value.close(), 'close')));
  return probes.every(({ value }) => value) ? port : twoFreePorts();
}

const peers = new Map();

/** The URL of a real peer, which is started on first use. */
export function peer(name) {
  const launch = async () => {
    const port = await twoFreePorts();
    start(PEERS, ['serve', name, String(port)]);
    const url = `http://127.0.0.1:${port}`;
    await answers(`${url}/.well-known/${name === 'oidc' ? 'openid-configuration' : 'agent-card.json'}`);
    return url;
  };
  if (!peers.has(name)) peers.set(name, launch());
  return peers.get(name);
}

let model;
const frameworks = new Map();

/** The address of an agent in a real framework, and of the scripted model behind it. Both start on first use. */
export function framework(name, path = '') {
  const startModel = async () => {
    const port = await twoFreePorts();
    start('python3', [join(root, 'e2e/frameworks/model.py'), String(port)]);
    return `http://127.0.0.1:${port}`;
  };
  const launch = async () => {
    const modelUrl = await (model ??= startModel());
    const port = await twoFreePorts();
    const options = { cwd: folder(), env: { MODEL_URL: `${modelUrl}/v1` } };
    start(join(root, 'e2e/frameworks/frameworks'), ['serve', name, String(port)], options);
    const url = `http://127.0.0.1:${port}${path}`;
    await answers(`${url}/.well-known/agent-card.json`);
    return { url, modelUrl };
  };
  if (!frameworks.has(name)) frameworks.set(name, launch());
  return frameworks.get(name);
}

/** The URL of `a2ax mock` or `a2ax serve`. */
export async function serveA2ax(args, env) {
  const address = `127.0.0.1:${await twoFreePorts()}`;
  const [command, ...rest] = args;
  start(A2AX, [command, '--listen', address, ...rest], { env: { A2AX_HOME: folder(), ...env } });
  await answers(`http://${address}/healthz`);
  return `http://${address}`;
}

/**
 * A chat model with OpenAI's API. Told `{"tool": NAME, "arguments": {…}}`, it calls that tool, and then repeats the
 * tool's result.
 */
export function scriptedModel() {
  return listen(async (request, response) => {
    const { messages, stream } = await json(request);
    const { role, content } = messages.at(-1);
    const text = typeof content === 'string' ? content : content.map((part) => part.text).join('');
    const order = role === 'tool' ? undefined : JSON.parse(text);
    const call = order && { name: order.tool, arguments: JSON.stringify(order.arguments) };
    const message = call
      ? {
          role: 'assistant',
          content: '',
          tool_calls: [{ index: 0, id: `call_${messages.length}`, type: 'function', function: call }],
        }
      : { role: 'assistant', content: `The tool said: ${text}` };
    const choice = { index: 0, [stream ? 'delta' : 'message']: message, finish_reason: call ? 'tool_calls' : 'stop' };
    const body = JSON.stringify({ id: 'scripted', model: 'scripted', choices: [choice] });
    response.writeHead(200, { 'content-type': stream ? 'text/event-stream' : 'application/json' });
    response.end(stream ? `data: ${body}\n\ndata: [DONE]\n\n` : body);
  });
}
