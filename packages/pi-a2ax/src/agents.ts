// The registry, which is a2ax's, and pi's conversation with each agent.
import { json, shown } from './a2ax.ts';
import { type Conversation, conversations } from './state.ts';
import type { Turn } from './turn.ts';

const IDLE_MS = 24 * 3600 * 1000;

export interface Listing {
  number: number;
  name: string;
  url: string;
  /** The project file that lists it, or a gateway's kind and URL. */
  source: string | null;
  error: string | null;
  status: 'up' | 'down' | 'unknown';
  description: string;
  skills: { id: string; description: string }[];
}

export const registered = (): Promise<Listing[]> => json(['agent', 'list', '--offline']);

const isAt = ({ url }: Listing, address: string): boolean => url === address.replace(/\/$/, '');

/** A registered agent's name, so that its number and its URL mean the same conversation. Anything else stays as it is. */
export async function nameOf(reference: string): Promise<string> {
  const meant = (await registered()).filter(
    (agent) =>
      [String(agent.number), agent.name.toLowerCase()].includes(reference.toLowerCase()) || isAt(agent, reference),
  );
  return meant.length === 1 && meant[0] ? meant[0].name : reference;
}

/** Registers the agent under its card's name. One that is known keeps its name and credentials. */
export async function discover(address: string, name?: string): Promise<string> {
  const known = await registered();
  const chosen = name ?? known.find((agent) => isAt(agent, address))?.name ?? (await freeName(address, known));
  if (!known.some((agent) => agent.name === chosen && isAt(agent, address)))
    await json(['agent', 'add', '--', chosen, '-'], { input: address });
  const card = await shown(['card', `--agent=${chosen}`]).catch(
    ({ message }: Error) => `Its card cannot be read:\n${message}`,
  );
  return `Registered as ${chosen}.\n${card}`;
}

async function freeName(address: string, known: Listing[]): Promise<string> {
  const card = await json<{ name?: string }>(['card', `--url=${address}`]).catch((cause: Error) => {
    throw new Error(`${cause.message}\nTo register it all the same, give it a name: /a2a-discover URL NAME`, { cause });
  });
  const words =
    card.name
      ?.toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join('-')
      .slice(0, 60) ?? '';
  const stem = /[a-z]/.test(words) ? words : 'agent';
  let name = stem;
  for (let count = 2; known.some((agent) => agent.name.toLowerCase() === name); count += 1) name = `${stem}-${count}`;
  return name;
}

export async function remove(reference: string): Promise<string[]> {
  const { removed } = await json<{ removed: string[] }>(['agent', 'remove', '--', reference]);
  for (const name of removed) conversations.delete(name);
  return removed;
}

/** A gateway goes with its agents. Those of a project file stay. */
export async function removeAll(): Promise<string[]> {
  const removable = ({ name, source }: Listing): string[] =>
    source === null ? [name] : (/^\w+ (https?:\S+)/.exec(source)?.slice(1) ?? []);
  const removed: string[] = [];
  for (const reference of new Set((await registered()).flatMap(removable))) removed.push(...(await remove(reference)));
  return removed;
}

export const isLive = ({ usedAt }: Conversation): boolean => Date.now() - usedAt < IDLE_MS;

/** The flags that put a message into the conversation with this agent. */
export function conversationFlags(agent: string): string[] {
  const conversation = conversations.get(agent);
  return conversation && isLive(conversation) ? [`--context-id=${conversation.contextId}`] : [];
}

export function keepConversation({ agent, contextId }: Turn): void {
  if (contextId) conversations.set(agent, { agent, contextId, usedAt: Date.now() });
}
