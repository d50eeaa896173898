import { Readable } from 'node:stream';
import type { IHttpRequestMethods, IExecuteFunctions } from 'n8n-workflow';
import { shown } from './address';

const MAX_REPLY_MIB = 128;

export interface Request {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
}

/** One exchange. It follows no redirect, so that the caller decides where a secret goes. */
export type Http = (url: URL, request: Request) => Promise<Response>;

/** Goes through n8n's HTTP client, so that the instance's proxy, certificates and address rules apply. */
export function n8nHttp({ helpers }: IExecuteFunctions, signal: AbortSignal, timeoutMs: number): Http {
  return async (url, { method = 'GET', headers, body }) => {
    const reply = await helpers
      .httpRequest({
        url: url.href,
        method: method as IHttpRequestMethods,
        headers,
        body,
        encoding: 'stream',
        returnFullResponse: true,
        ignoreHttpStatusErrors: true,
        disableFollowRedirect: true,
        abortSignal: signal,
        timeout: timeoutMs,
      })
      // The client's own error holds the request's headers, and n8n would store them with the execution.
      .catch(({ message, code }: NodeJS.ErrnoException) => {
        throw new Error(`No answer from ${shown(url)}: ${message || code}`);
      });
    const status: number = reply.statusCode;
    const fields = Object.entries(reply.headers).map(([name, value]): [string, string] => [name, String(value)]);
    const stream = (Readable.toWeb(reply.body) as ReadableStream<Uint8Array>).pipeThrough(bounded(), { signal });
    return new Response([204, 205, 304].includes(status) ? null : stream, { status, headers: fields });
  };
}

function bounded(): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, output) {
      bytes += chunk.length;
      if (bytes > MAX_REPLY_MIB * 2 ** 20) throw new Error(`The agent's reply is larger than ${MAX_REPLY_MIB} MiB.`);
      output.enqueue(chunk);
    },
  });
}
