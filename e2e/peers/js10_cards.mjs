// Signs and verifies cards with @a2a-js/sdk 1.x. README.md has the arguments.
import { createPrivateKey, createPublicKey, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { load, HOST } from './common.mjs';

const t = await load('@a2a-js/sdk');

const echo = {
  async execute({ userMessage }, bus) {
    const { AgentEvent } = await load('@a2a-js/sdk/server');
    const parts = [{ text: userMessage.parts[0].content.value }];
    bus.publish(AgentEvent.message(t.Message.fromJSON({ messageId: randomUUID(), role: 'ROLE_AGENT', parts })));
    bus.finished();
  },
};

async function serve(cardText, keyFile, alg) {
  const { DefaultRequestHandler, InMemoryTaskStore } = await load('@a2a-js/sdk/server');
  const { UserBuilder, agentCardHandler, jsonRpcHandler, restHandler } = await load('@a2a-js/sdk/server/express');
  const app = (await load('express')).default();
  const server = app.listen(0, HOST);
  await once(server, 'listening');
  const url = `http://${HOST}:${server.address().port}`;

  const card = t.AgentCard.fromJSON(JSON.parse(cardText.replaceAll('BASE', url)));
  const extended = async () => ({ ...card, name: 'extended' });
  const sign = t.generateAgentCardSignature(createPrivateKey(readFileSync(keyFile)), { alg, kid: 'peer', typ: 'JOSE' });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), echo, undefined, undefined, undefined, extended, sign);
  const options = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  app.use(`/${t.AGENT_CARD_PATH}`, agentCardHandler({ agentCardProvider: requestHandler }));
  app.use('/rest', restHandler(options));
  app.use('/', jsonRpcHandler(options));
  console.log(url);
}

async function verify(url, jwksUrl, token) {
  const { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } = await load('@a2a-js/sdk/client');
  const { keys } = await (await fetch(jwksUrl)).json();
  const verifier = t.verifyAgentCardSignature(async (kid) => createPublicKey({ key: keys.find((key) => key.kid === kid), format: 'jwk' }));
  const fetchImpl = (address, init = {}) => {
    const headers = new Headers(init.headers);
    headers.set('Authorization', `Bearer ${token}`);
    return fetch(address, { ...init, headers });
  };
  const card = await new DefaultAgentCardResolver({ fetchImpl }).resolve(url);
  await verifier(card);
  const client = await new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromAgentCard(card);
  // Given a card of the SDK's own type, its verifier loses the security schemes (a2a-js#663).
  const extended = await client.getAgentCard(undefined, (parsed) => verifier(t.AgentCard.toJSON(parsed)));
  console.log(`verified ${extended.name}`);
}

await { serve, verify }[process.argv[2]](...process.argv.slice(3));
