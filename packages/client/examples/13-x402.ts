// A policy pays x402 challenges up to a ceiling. A dearer one waits for a person, and lapses unpaid.

import { type AgentOptions, Fleet, PaymentError } from '@a2ax/client';
import { MockAgent } from '@a2ax/client/testing';

const CEILING = 100n;

/** A mock agent whose calls need a payment header. Nothing is really paid. */
async function paywalled(price: string): Promise<AgentOptions> {
  const mock = await MockAgent.create();
  const offer = { scheme: 'exact', network: 'base-sepolia', maxAmountRequired: price, payTo: '0x1', asset: '0x2' };
  const fetch: typeof globalThis.fetch = async (input, init) => {
    const request = new Request(input, init);
    if (request.method === 'GET' || request.headers.has('x-payment')) return mock.fetch(request);
    return Response.json({ x402Version: 1, accepts: [offer] }, { status: 402 });
  };
  return { url: mock.url, fetch };
}

const fleet = await Fleet.create({
  agents: { cheap: await paywalled('25'), dear: await paywalled('90000') },
  policy: ({ challenge }) =>
    challenge?.offers.every(({ amount }) => BigInt(amount) <= CEILING) ? { action: 'pay' } : 'ask',
  // Your wallet signs here.
  pay: () => btoa('a signed payment'),
  approvalsExpireMs: 200,
});

console.log(await (await fleet.send('cheap', 'The weather')).answer());
try {
  await fleet.send('dear', 'The whole archive');
} catch (error) {
  if (!(error instanceof PaymentError)) throw error;
  console.log('not paid:', error.challenge.offers[0]?.amount);
}
for (const { agent, outcome } of (await fleet.approvals.audit()).reverse()) console.log(agent, outcome);

// Prints:
// echo: The weather
// not paid: 90000
// cheap auto-allowed
// dear expired
