// The RemoteA2AAgent of ADK for TypeScript.
import { ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import { InMemoryRunner, RemoteA2AAgent, isFinalResponse } from '@google/adk';

import { headers, run } from './common.mjs';

function fetchImpl(url, options) {
  return fetch(url, { ...options, headers: { ...options.headers, ...headers } });
}

await run(async (cardUrl, text) => {
  const agent = new RemoteA2AAgent({
    name: 'remote',
    // It adds the well-known path itself, and needs the last slash.
    agentCard: cardUrl.replace(/\.well-known\/agent-card\.json$/, ''),
    clientFactory: new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }),
  });
  const newMessage = { role: 'user', parts: [{ text }] };
  let answer = '';
  for await (const event of new InMemoryRunner({ agent }).runEphemeral({ userId: 'user', newMessage })) {
    if (event.errorMessage) throw new Error(event.errorMessage);
    if (!isFinalResponse(event)) continue;
    const parts = (event.content?.parts ?? []).filter((part) => part.text && !part.thought);
    answer = parts.map((part) => part.text).join('') || answer;
  }
  return answer;
});
