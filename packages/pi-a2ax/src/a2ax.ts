// Runs the binary, with an argument list and never through a shell.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { inPiTerms } from './hints.ts';

const MISSING =
  'The a2ax binary was not found. Install it from a checkout of a2ax with `cargo install --locked --path crates/cli`, ' +
  'and put it on PATH or name it in A2AX_BIN.';

/** a2ax would send these to whichever agent a command or the model names. */
const AMBIENT = /^(A2A_SERVER|A2AX_(BEARER|API_KEY|HEADER|OAUTH_(CLIENT_ID|CLIENT_SECRET|TOKEN_URL)))$/;

/** A flag with a URL whose user, password or query may be a secret. */
const SECRET_ADDRESS = /^--(?:agent|url)=(.*[@?#].*)$/s;

/** The exit codes with which a2ax still prints a result: done, failed, rejected, canceled and paused. */
const WITH_RESULT = [0, 6, 7, 8, 9];

export interface Options {
  /** Messages and secrets go here or in `env`, since other users can read a command line. */
  input?: string;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

export class Failure extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** Gives each line as it is printed, and throws if the command then fails. */
export async function* lines(
  format: string,
  args: string[],
  { input, env, signal }: Options = {},
): AsyncGenerator<string> {
  signal?.throwIfAborted();
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !AMBIENT.test(name)));
  const flags = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  const hidden = flags.findIndex((flag) => SECRET_ADDRESS.test(flag));
  const visible = args.filter((_, at) => at !== hidden);
  const child = spawn(process.env.A2AX_BIN || 'a2ax', ['--no-color', '-o', format, ...visible], {
    env: { ...inherited, A2A_SERVER: args[hidden]?.replace(SECRET_ADDRESS, '$1'), ...env },
  });
  await once(child, 'spawn').catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new Failure('missing', MISSING) : error;
  });
  const closed = once(child, 'close');
  const stop = (): boolean => child.kill();
  signal?.addEventListener('abort', stop);
  try {
    let stderr = '';
    child.stderr.setEncoding('utf8').on('data', (chunk: string) => (stderr += chunk));
    // If it exits without reading, its exit code says why.
    child.stdin.on('error', () => undefined).end(input);
    signal?.throwIfAborted();
    // Not `readline`, which also ends a line at the U+2028 that a JSON string may hold.
    let partial = '';
    for await (const chunk of child.stdout.setEncoding('utf8') as AsyncIterable<string>) {
      const [first, ...others] = chunk.split('\n');
      const found = [partial + first, ...others];
      partial = found.pop() ?? '';
      yield* found;
    }
    const [code] = await closed;
    signal?.throwIfAborted();
    if (!WITH_RESULT.includes(code)) throw failureIn(stderr, code);
  } finally {
    signal?.removeEventListener('abort', stop);
    stop();
  }
}

export async function json<T>(args: string[], options?: Options): Promise<T> {
  return JSON.parse(await printed('json', args, options)) as T;
}

/** What a2ax shows people, such as a table. */
export function shown(args: string[], options?: Options): Promise<string> {
  return printed('pretty', args, options);
}

async function printed(format: string, args: string[], options?: Options): Promise<string> {
  const all: string[] = [];
  for await (const line of lines(format, args, options)) all.push(line);
  return all.join('\n');
}

function failureIn(stderr: string, exit: number | null): Failure {
  const last = stderr.trim().split('\n').at(-1) ?? '';
  if (!last.startsWith('{"error"'))
    return new Failure('error', stderr.trim() || `a2ax ended with ${exit ?? 'a signal'}`);
  const { code, message, hint } = JSON.parse(last).error;
  return new Failure(code, `${message}\n${inPiTerms(hint ?? '')}`.trimEnd());
}
