import { AgentCard } from '@a2a-js/sdk';
import { type Client, ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from '@a2a-js/sdk/client';
import { cardLocations, reachable, shown } from './address';

// Over HTTP+JSON in 0.3, @a2a-js/sdk 1.3 drops `append` and misreads the file bytes of Python agents.
const SPOKEN = ['JSONRPC 1.0', 'JSONRPC 0.3', 'HTTP+JSON 1.0'];

/** What is needed of a card of any version. The SDK's own reader refuses cards that lack fields it never uses. */
export interface Card {
  name: string;
  capabilities?: { streaming?: boolean };
  supportedInterfaces?: { url?: string; protocolBinding?: string; protocolVersion?: string; tenant?: string }[];
  url?: string;
  preferredTransport?: string;
  additionalInterfaces?: { url?: string; transport?: string }[];
}

export async function fetchCard(base: URL, fetchImpl: typeof fetch): Promise<Card> {
  const misses: string[] = [];
  for (const url of cardLocations(base)) {
    const response = await fetchImpl(url, { headers: { accept: 'application/json', 'a2a-version': '1.0' } });
    const card = (await response.json().catch(() => null)) as Partial<Card> | null;
    if (response.ok && typeof card?.name === 'string') return card as Card;
    misses.push(`${shown(url)} (${response.ok ? 'not a card' : `HTTP ${response.status}`})`);
  }
  throw new Error(`No agent card at ${misses.join(', ')}. Check the agent URL.`);
}

export async function connect(card: Card, base: URL, fetchImpl: typeof fetch): Promise<Client> {
  const supportedInterfaces = interfacesOf(card)
    .map(({ url, protocolBinding = '', protocolVersion = '1.0', tenant }) => ({
      url,
      protocolBinding: protocolBinding.toUpperCase(),
      protocolVersion: protocolVersion.startsWith('0') ? '0.3' : '1.0',
      tenant,
    }))
    .filter(({ protocolBinding, protocolVersion }) => SPOKEN.includes(`${protocolBinding} ${protocolVersion}`))
    .map((offer) => ({ ...offer, url: reachable(offer.url, base).href }));
  if (supportedInterfaces.length === 0) {
    throw new Error(`${card.name} offers none of ${SPOKEN.join(', ')}. An a2ax hub in front of it can translate.`);
  }
  const factory = new ClientFactory({
    transports: [
      new JsonRpcTransportFactory({ fetchImpl, legacyCompat: { enabled: true } }),
      new RestTransportFactory({ fetchImpl }),
    ],
    preferredTransports: ['JSONRPC'],
  });
  const capabilities = { streaming: card.capabilities?.streaming === true };
  return factory.createFromAgentCard(AgentCard.fromJSON({ name: card.name, capabilities, supportedInterfaces }));
}

function interfacesOf(card: Card): NonNullable<Card['supportedInterfaces']> {
  if (card.supportedInterfaces?.length) return card.supportedInterfaces;
  return [{ url: card.url, transport: card.preferredTransport ?? 'JSONRPC' }, ...(card.additionalInterfaces ?? [])].map(
    ({ url, transport }) => ({ url, protocolBinding: transport, protocolVersion: '0.3' }),
  );
}
