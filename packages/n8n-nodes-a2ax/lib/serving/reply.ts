import { formatSSEEvent } from '@a2a-js/sdk';
import type { Response } from 'express';
import { type Verdict, verdictOf } from './verdict';

const HEARTBEAT_MS = 15_000;

/**
 * The HTTP response to one call.
 *
 * n8n tells a trigger nothing about the execution that it starts: it only answers the request, with what a node gave
 * to `sendResponse`, with a bare 500, or with an empty 200. So `awaitVerdict` stands in for the methods that n8n
 * answers through. That lets a stream open before the workflow ends, and turns those last two into failed tasks.
 */
export class Reply {
  private readonly end: (body?: string) => void;

  constructor(private readonly response: Response) {
    this.end = response.end.bind(response);
  }

  awaitVerdict(): Promise<Verdict> {
    const { response } = this;
    const setHeader = response.setHeader.bind(response);
    return new Promise((resolve) => {
      const answer = (body?: unknown): Response => {
        resolve(verdictOf(response.statusCode, body));
        return response;
      };
      response.json = answer;
      // After a node has responded, n8n calls `end` without waiting for its own call of `json`.
      response.end = () => response;
      response.send = () => answer();
      response.setHeader = (name, value) => (response.headersSent ? response : setHeader(name, value));
    });
  }

  json(body: unknown): void {
    this.response.writeHead(200, { 'content-type': 'application/json' });
    this.end(JSON.stringify(body));
  }

  async stream(first: unknown, rest: AsyncIterable<unknown>, eventOf: (error: unknown) => object): Promise<void> {
    const { response } = this;
    // Without `no-transform`, n8n's compression holds events back.
    response.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
    });
    const heartbeat = setInterval(() => response.write(': working\n\n'), HEARTBEAT_MS);
    response.once('close', () => clearInterval(heartbeat));
    try {
      response.write(formatSSEEvent(first));
      for await (const event of rest) response.write(formatSSEEvent(event));
    } catch (error) {
      response.write(formatSSEEvent(eventOf(error)));
    } finally {
      clearInterval(heartbeat);
      this.end();
    }
  }
}
