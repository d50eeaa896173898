/** A2A has no field for the skill. Agents written for a2a-query look for this metadata key. */
export const SKILL_KEY = 'a2aq/skillId';

/** A JSON value, or the same as JSON text, which is sent exactly. */
export type InputData = { data: unknown } | { json: string };

/** One piece of a message. A `Blob` or `File` travels as a file. */
export type InputPart =
  | string
  | Blob
  | { text: string; mediaType?: string }
  | InputData
  | { url: string; filename?: string; mediaType?: string };

/** Text, or parts. */
export type Input = InputPart | readonly InputPart[];

export interface SendOptions {
  /** The conversation to go on with. */
  contextId?: string;
  /** The skill to ask for. It overrides the one in `metadata`. */
  skillId?: string;
  tenant?: string;
  metadata?: Record<string, unknown>;
  /** Give the same one when you send again after a failure, and the message runs once. */
  messageId?: string;
  /** Stops waiting. It does not cancel the task. */
  signal?: AbortSignal;
}

/** An A2A message as JSON. */
export async function encodeMessage(input: Input, options: SendOptions): Promise<string> {
  const { contextId, skillId, messageId = newId() } = options;
  const metadata = skillId === undefined ? options.metadata : { ...options.metadata, [SKILL_KEY]: skillId };
  const rest = JSON.stringify({ messageId, role: 'ROLE_USER', contextId, metadata });
  return `{"parts":${await encodeParts(input)},${rest.slice(1)}`;
}

export async function encodeParts(input: Input): Promise<string> {
  const parts = await Promise.all([input].flat().map(encodePart));
  return `[${parts.join()}]`;
}

async function encodePart(part: InputPart): Promise<string> {
  if (typeof part === 'string') return JSON.stringify({ text: part });
  if (part instanceof Blob) {
    const [raw, filename] = [await base64(part), 'name' in part ? part.name : undefined];
    return JSON.stringify({ raw, filename, mediaType: part.type || 'application/octet-stream' });
  }
  return 'json' in part ? `{"data":${encodeData(part)}}` : JSON.stringify(part);
}

export function encodeData(value: InputData): string {
  if ('data' in value) return JSON.stringify(value.data ?? null);
  // Only to be sure that it is one value. Sending what this gives would round large numbers.
  JSON.parse(value.json);
  return value.json;
}

async function base64(blob: Blob): Promise<string> {
  const [bytes, pieces] = [new Uint8Array(await blob.arrayBuffer()), [] as string[]];
  for (let at = 0; at < bytes.length; at += 8192) pieces.push(String.fromCharCode(...bytes.subarray(at, at + 8192)));
  return btoa(pieces.join(''));
}

/** `crypto.randomUUID` is missing from pages that are served without TLS. */
export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
