import { text } from 'node:stream/consumers';
import { listen } from '../../../e2e/hosts/support.mjs';

/**
 * Stands in front of a real agent, which checks no credentials and breaks no streams by itself.
 * `seen` lists the requests, `editCard` changes the card, and `cutAfter` ends a stream after that text has passed.
 */
export async function gate(agent, { admit = () => true, refusal = 401, editCard = (card) => card, cutAfter } = {}) {
  const seen = [];
  const server = await listen(async (request, response) => {
    const { method, headers, url } = request;
    const body = method === 'POST' ? await text(request) : undefined;
    seen.push({ headers, url, rpc: body && JSON.parse(body).method });
    if (!(await admit(headers))) return response.writeHead(refusal).end();
    const passed = Object.entries(headers).filter(([name]) => ['content-type', 'accept', 'a2a-version'].includes(name));
    const reply = await fetch(agent + url, { method, body, headers: passed });
    response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') ?? 'text/plain' });
    if (url.includes('.well-known') && reply.ok) {
      return response.end(JSON.stringify(editCard(JSON.parse((await reply.text()).replaceAll(agent, server.url)))));
    }
    const streaming = reply.headers.get('content-type')?.startsWith('text/event-stream');
    for await (const chunk of reply.body) {
      if (streaming && cutAfter && Buffer.from(chunk).includes(cutAfter)) {
        const upToIt = Buffer.from(chunk).subarray(0, Buffer.from(chunk).indexOf(cutAfter));
        return response.write(Buffer.concat([upToIt, Buffer.from(cutAfter)]), () => response.destroy());
      }
      response.write(chunk);
    }
    response.end();
  });
  return { url: server.url, seen };
}
