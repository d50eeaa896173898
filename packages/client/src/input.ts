// What a caller may send, and how that becomes an A2A message. Whatever would not arrive as it was meant is refused.

/** A2A has no field for the skill. Agents written for a2a-query look for this metadata key. */
export const SKILL_KEY = 'a2aq/skillId';

/** A JSON value, or the same as JSON text, which is sent exactly. */
export type InputData = { data: unknown } | { json: string };

interface PartDetails {
  filename?: string | null;
  mediaType?: string | null;
  metadata?: Record<string, unknown>;
}

/** A part as A2A 0.3 spells a file. */
interface OldFilePart {
  file: { bytes?: string; uri?: string; name?: string; mimeType?: string };
}

/** A part as @a2a-js/sdk 1 holds it in memory. */
interface SdkPart {
  content: { $case: string; value: unknown } | undefined;
}

/** A part of A2A 1.0. It has one of these. As text, `raw` is base64. */
interface Content {
  text?: string;
  data?: unknown;
  url?: string;
  raw?: string | Uint8Array;
}

/** One piece of a message. A `Blob`, a `File` or bytes travel as a file. */
export type InputPart = string | Blob | Uint8Array | (PartDetails & (Content | InputData | OldFilePart | SdkPart));

/** An A2A message. It is sent as the user's, and options override its fields. */
export interface InputMessage {
  parts: readonly InputPart[];
  role?: unknown;
  messageId?: string;
  contextId?: string;
  taskId?: string;
  referenceTaskIds?: readonly string[];
  extensions?: readonly string[];
  metadata?: Record<string, unknown>;
}

/** Text, parts or a whole message. */
export type Input = InputPart | readonly InputPart[] | InputMessage;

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

type Fields = Record<string, unknown>;

const CONTENT_FIELDS = ['text', 'data', 'json', 'url', 'raw'];
/** A2A 0.3 and a hub's own parts also have `kind`, which says no more than their content does. */
const PART_FIELDS = [...CONTENT_FIELDS, 'filename', 'mediaType', 'metadata', 'kind'];

export function messageOf(input: Input): InputMessage {
  if (typeof input === 'object' && input !== null && 'parts' in input) return { ...input, parts: [input.parts].flat() };
  return { parts: [input].flat() as InputPart[] };
}

/** An A2A 1.0 message as JSON. */
export async function encodeMessage(input: Input, options: SendOptions): Promise<string> {
  const message = messageOf(input);
  const skill = options.skillId === undefined ? {} : { [SKILL_KEY]: options.skillId };
  const metadata = { ...message.metadata, ...options.metadata, ...skill };
  // @a2a-js/sdk holds an unset field as an empty one.
  const rest = toJson({
    messageId: options.messageId || message.messageId || newId(),
    role: 'ROLE_USER',
    contextId: options.contextId || message.contextId || undefined,
    taskId: message.taskId || undefined,
    referenceTaskIds: message.referenceTaskIds?.length ? message.referenceTaskIds : undefined,
    extensions: message.extensions?.length ? message.extensions : undefined,
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
  });
  return `{"parts":${await encodeParts(message)},${rest.slice(1)}`;
}

export async function encodeParts(input: Input): Promise<string> {
  const { parts } = messageOf(input);
  if (parts.length === 0) throw new TypeError('the message is empty; give it text, data or a file');
  const encoded = await Promise.all(parts.map(async (part) => encodePart(await fieldsOf(part))));
  return `[${encoded.join()}]`;
}

/** The part with the names of A2A 1.0. */
async function fieldsOf(part: unknown): Promise<Fields> {
  if (typeof part === 'string') return { text: part };
  if (part instanceof Uint8Array) return { raw: part, mediaType: 'application/octet-stream' };
  if (part instanceof Blob) {
    const raw = new Uint8Array(await part.arrayBuffer());
    const filename = 'name' in part ? part.name : undefined;
    return { raw, filename, mediaType: part.type || 'application/octet-stream' };
  }
  if (!isObject(part)) throw notAPart(String(part));
  const { content, file, ...rest } = part;
  if (isObject(content) && typeof content.$case === 'string') return { ...rest, [content.$case]: content.value };
  if (isObject(file)) return { ...rest, raw: file.bytes, url: file.uri, filename: file.name, mediaType: file.mimeType };
  return part;
}

function encodePart(part: Fields): string {
  const names = Object.keys(part).filter((name) => part[name] !== undefined);
  const [name, ...otherContent] = names.filter((name) => CONTENT_FIELDS.includes(name));
  if (!name || otherContent.length > 0 || names.some((name) => !PART_FIELDS.includes(name)))
    throw notAPart(names.length > 0 ? `an object with ${names.join(', ')}` : `an empty ${part.constructor?.name}`);

  const content = name === 'raw' && part.raw instanceof Uint8Array ? base64(part.raw) : part[name];
  if (name !== 'data' && typeof content !== 'string') throw new TypeError(`a part's ${name} must be a string`);
  const member = name === 'json' ? `"data":${encodeData({ json: content as string })}` : `"${name}":${toJson(content)}`;
  const details = toJson({
    filename: part.filename || undefined,
    mediaType: part.mediaType || undefined,
    metadata: part.metadata ?? undefined,
  });
  return details === '{}' ? `{${member}}` : `{${member},${details.slice(1)}`;
}

function notAPart(what: string): TypeError {
  return new TypeError(`${what} is not a part; give text, a File, { data }, { json }, { url } or an A2A message`);
}

export function encodeData(value: InputData): string {
  const { data, json }: Fields = isObject(value) ? value : {};
  if (data !== undefined) return toJson(data);
  if (typeof json !== 'string') throw new TypeError('give data as { data: value }, or as { json: text }');
  // Only to be sure that it is one value. Sending what this gives would round large numbers.
  JSON.parse(json);
  return json;
}

/** `JSON.stringify` would write `null` or `{}` for these, and so change what is sent without a word. */
function toJson(value: unknown): string {
  const json = JSON.stringify(value, (_, member: unknown) => {
    const isLostNumber = typeof member === 'number' && !Number.isFinite(member);
    const isLostObject =
      isObject(member) && [Map, Set, Blob, ArrayBuffer, Promise].some((type) => member instanceof type);
    if (isLostNumber || isLostObject) throw new TypeError(`JSON cannot hold ${String(member)}; convert it first`);
    return member;
  }) as string | undefined;
  if (json === undefined) throw new TypeError(`JSON cannot hold a ${typeof value}`);
  return json;
}

function isObject(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null;
}

function base64(bytes: Uint8Array): string {
  const pieces: string[] = [];
  for (let at = 0; at < bytes.length; at += 8192) pieces.push(String.fromCharCode(...bytes.subarray(at, at + 8192)));
  return btoa(pieces.join(''));
}

/** `crypto.randomUUID` is the faster, but is missing from pages that are served without TLS. */
export function newId(): string {
  if (typeof crypto.randomUUID === 'function') return crypto.randomUUID().replaceAll('-', '');
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
