// Stands in for the network, so that a test says what the feed sends and when it breaks. The browser
// tour runs the same client against a real hub.

import { createHub } from '../src/index.js';

export function standIn(options = {}) {
  const [arrived, waiting] = [[], []];
  const fetch = (url, init) =>
    new Promise((respond, fail) => {
      let stream;
      init.signal?.addEventListener('abort', () =>
        stream ? stream.error(init.signal.reason) : fail(init.signal.reason),
      );
      const write = (text) => stream.enqueue(new TextEncoder().encode(text));
      const request = {
        url,
        ...init,
        topics: JSON.parse(init.body ?? '{}').topics,
        fail,
        reply: (body, status = 200) => respond(new Response(JSON.stringify(body), { status })),
        open() {
          const source = { start: (controller) => (stream = controller), cancel: () => (stream = undefined) };
          respond(new Response(new ReadableStream(source)));
        },
        isOpen: () => !!stream && !init.signal.aborted,
        entries(entries) {
          request.open();
          write(`event: snapshot\ndata: ${JSON.stringify(entries)}\n\n`);
        },
        snapshot: (...values) => request.entries(values.map((data) => ({ data, error: null }))),
        patch: (...patches) => write(`event: patch\ndata: ${JSON.stringify(patches)}\n\n`),
        bytes: (bytes) => stream.enqueue(bytes),
        end: () => stream.close(),
      };
      if (waiting.length) waiting.shift()(request);
      else arrived.push(request);
    });
  const hub = createHub({ url: 'https://hub.example/base', token: 'secret', fetch, ...options });
  const next = () => (arrived.length ? Promise.resolve(arrived.shift()) : new Promise((got) => waiting.push(got)));
  return { hub, next, arrived };
}

/** Lets all that is already under way in memory finish. */
export const settle = () => new Promise(setImmediate);

export function task(state, text = '', more = {}) {
  const artifacts = text ? [{ id: 'out', parts: [{ kind: 'text', text }] }] : [];
  return { id: 't', agent: 'a', state: `TASK_STATE_${state}`, messages: [], artifacts, prompt: null, ...more };
}

export const append = (index, text) => ({ path: [index, 'data', 'artifacts', 0, 'parts', 0, 'text'], append: text });
