// An agent that costs next to nothing, for bench.js. To the text `N` it answers with N chunks. It prints its port.

import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';

const part = { text: 'a few words of a model ' };
const completed = { state: 'TASK_STATE_COMPLETED' };
/** Ends each stream that waits. */
const held = [];

const server = createServer(async (request, reply) => {
  reply.setHeader('content-type', 'application/json');
  if (request.url === '/release') {
    for (const release of held.splice(0)) release();
    return reply.end();
  }
  if (request.method === 'GET') {
    const interfaces = [{ url: `http://${request.headers.host}/`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }];
    return reply.end(
      JSON.stringify({ name: 'bench', supportedInterfaces: interfaces, capabilities: { streaming: true } }),
    );
  }
  const { id, method, params } = await json(request);
  const envelope = (result) => JSON.stringify({ jsonrpc: '2.0', id, result });
  const ids = { taskId: params.id ?? randomUUID(), contextId: randomUUID() };
  const task = { id: ids.taskId, contextId: ids.contextId, history: params.message && [params.message] };
  const done = { ...task, status: completed, artifacts: [{ artifactId: 'out', parts: [part] }] };
  if (method !== 'SendStreamingMessage') return reply.end(envelope(method === 'GetTask' ? done : { task: done }));

  const event = (result) => `data: ${envelope(result)}\n\n`;
  const { text } = params.message.parts[0];
  reply.setHeader('content-type', 'text/event-stream');
  reply.write(event({ task: { ...task, status: { state: 'TASK_STATE_WORKING' } } }));
  if (text === 'hold') await new Promise((release) => held.push(release));
  for (let index = 0; index < (Number(text) || 1); index++) {
    reply.write(
      event({ artifactUpdate: { ...ids, artifact: { artifactId: 'out', parts: [part] }, append: index > 0 } }),
    );
    await setImmediate();
  }
  reply.end(event({ statusUpdate: { ...ids, status: completed } }));
});
// A connection that is closed for being idle may be just the one that a send takes.
server.keepAliveTimeout = 0;
server.listen({ port: 0, host: '127.0.0.1', backlog: 2048 }, () => console.log(server.address().port));
process.stdin.on('end', () => process.exit()).resume();
