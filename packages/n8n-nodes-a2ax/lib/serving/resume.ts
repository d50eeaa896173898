// Wakes the execution that waits at Ask A2A Caller. n8n lets a node do that only through a request to itself.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { TLSSocket } from 'node:tls';
import type { a2a } from '@a2ax/client';
import { failure, type Verdict, verdictOf } from './verdict';

export const RESUME_PATH = 'a2a-answer';
const RETRY_MS = 100;
const MOST_TRIES = 300;

/** What the waiting node is told. A cancel has no answer. */
export interface Resumption {
  task: a2a.Task;
  answer?: a2a.Message;
}

/** Resolves when the execution has responded again. It rejects only if the execution was not woken. */
export type Resume = (path: string, resumption: Resumption) => Promise<Verdict>;

/** Where n8n itself serves `$execution.resumeUrl`, less any prefix that a proxy in front of it adds. */
export function resumePathOf(resumeUrl: string): string {
  const { pathname, search } = new URL(resumeUrl);
  return `/${pathname.split('/').slice(-2).join('/')}/${RESUME_PATH}${search}`;
}

/** Calls the listener that accepted this socket, since n8n's public address may be out of its own reach. */
export function resumeThrough(socket: Socket): Resume {
  const { request } = socket instanceof TLSSocket ? https : http;
  const listener = {
    host: socket.localAddress,
    port: socket.localPort,
    // Not n8n's global agent, which may lead to a proxy.
    agent: false,
    // The peer is this very process, whose certificate names its public host.
    rejectUnauthorized: false,
  };

  return async (path, resumption) => {
    const body = JSON.stringify(resumption);
    let hasFailed = false;
    for (let tries = 0; tries < MOST_TRIES; tries += 1) {
      const sent = request({ ...listener, path, method: 'POST', headers: { 'content-type': 'application/json' } });
      const [response] = (await once(sent.end(body), 'response')) as [IncomingMessage];
      const status = response.statusCode;
      const reply = await text(response);
      if (status === 200) return verdictOf(status, reply ? JSON.parse(reply) : undefined);
      // A question goes out before n8n has stored its execution as waiting. Until then n8n says that it is running,
      // and n8n 2.40 fails with 500 while it is half stored. Only the next reply tells that from a workflow that threw.
      if (status === 500 || (status === 409 && reply.includes('running'))) {
        hasFailed ||= status === 500;
        await sleep(RETRY_MS);
      } else if (status === 404 || status === 409) {
        if (hasFailed) return verdictOf(500, undefined);
        return failure('The execution that asked was stopped or deleted in n8n.');
      } else {
        throw new Error(`n8n did not take the answer (HTTP ${status}). The question is still open.`);
      }
    }
    throw new Error('n8n is not ready for the answer. The question is still open, so send it again.');
  };
}
