import type * as a2a from './a2a.js';
import type { Scope } from './core.js';
import type * as wasm from './module.js';

export interface WebhookOptions {
  /** Only pushes with this token are taken. Give each agent its own, such as `newId()` makes. */
  token: string;
  /** 32 MiB. */
  maxBodyBytes?: number;
}

/**
 * Receives one agent's push notifications. A push only makes the fleet read that task from the agent,
 * so one that is late, repeated or forged can do no harm.
 */
export interface Webhook {
  (request: Request): Promise<Response>;
  /** What to give the agent, as `push` with a send or to `registerPush`, if the handler is reached at `url`. */
  config(url: string): a2a.PushConfig;
}

const BODY_TIMEOUT_MS = 30_000;

export function webhookOf(scope: Scope, fleet: wasm.Fleet, agent: string, options: WebhookOptions): Webhook {
  const { token, maxBodyBytes = 32 << 20 } = options;
  const core = scope.own(scope.now(() => fleet.webhook(agent, token ?? '', maxBodyBytes)));
  const handler = async (request: Request): Promise<Response> => {
    if (request.method !== 'POST') return new Response(null, { status: 405, headers: { allow: 'POST' } });
    const header = (name: string): string | undefined => request.headers.get(name) ?? undefined;
    const refusal = scope.now(() => core.refusal(header('x-a2a-notification-token'), header('authorization')));
    if (refusal !== undefined) return responseOf(refusal);
    const body = await bodyOf(request, maxBodyBytes);
    if (!body) return Response.json({ ok: false, error: 'the body broke off or came too slowly' }, { status: 408 });
    return responseOf(scope.now(() => core.receive(body)));
  };
  return Object.assign(handler, { config: (url: string) => scope.read<a2a.PushConfig>(() => core.config(url)) });
}

function responseOf(text: string): Response {
  const [status, body] = JSON.parse(text) as [number, unknown];
  return Response.json(body, { status });
}

/** Stops reading just past the limit, which is enough for the core to refuse it. */
async function bodyOf(request: Request, limit: number): Promise<Uint8Array | undefined> {
  const pieces: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  const sink = new WritableStream<Uint8Array<ArrayBuffer>>({
    write(piece) {
      pieces.push(piece);
      size += piece.length;
      if (size > limit) throw new RangeError('the body is too large');
    },
  });
  try {
    await request.body?.pipeTo(sink, { signal: AbortSignal.timeout(BODY_TIMEOUT_MS) });
  } catch {
    if (size <= limit) return undefined;
  }
  return new Uint8Array(await new Blob(pieces).arrayBuffer());
}
