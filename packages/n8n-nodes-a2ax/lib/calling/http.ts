import { Readable } from 'node:stream';
import type { IHttpRequestMethods, IExecuteFunctions } from 'n8n-workflow';

/** `fetch`, as the core calls it. It follows no redirect, so that the core decides where a secret goes. */
export type Fetch = (url: string, request: RequestInit) => Promise<Response>;

/** Goes through n8n's HTTP client, so that the instance's proxy, certificates and address rules apply. */
export function n8nFetch({ helpers }: IExecuteFunctions, timeoutMs: number): Fetch {
  return async (url, { method, headers, body, signal }) => {
    const reply = await helpers
      .httpRequest({
        url,
        method: method as IHttpRequestMethods,
        headers: headers as Record<string, string>,
        // n8n takes a form only as text.
        body: body ? new TextDecoder().decode(body as Uint8Array) : undefined,
        encoding: 'stream',
        returnFullResponse: true,
        ignoreHttpStatusErrors: true,
        disableFollowRedirect: true,
        abortSignal: signal ?? undefined,
        timeout: timeoutMs,
      })
      // The client's own error holds the request's headers. Its code tells the core whether anything was sent.
      .catch(({ message, code }: NodeJS.ErrnoException) => {
        throw Object.assign(new Error(message || code), { code });
      });
    const status: number = reply.statusCode;
    const fields = Object.entries(reply.headers).map(([name, value]): [string, string] => [name, String(value)]);
    const stream = Readable.toWeb(reply.body) as ReadableStream<Uint8Array>;
    return new Response([204, 205, 304].includes(status) ? null : stream, { status, headers: fields });
  };
}
