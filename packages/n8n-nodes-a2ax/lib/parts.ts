// Between A2A parts and n8n items.
import type { a2a } from '@a2ax/client';
import type { IBinaryKeyData, IDataObject, IExecuteFunctions, IWebhookFunctions } from 'n8n-workflow';

export function dataOf(parts: a2a.Part[]): IDataObject[] {
  return parts.flatMap((part) => ('data' in part ? [part.data as IDataObject] : []));
}

export function commaSeparated(list: string): string[] {
  return list
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);
}

/** An A2A object for an item's JSON. File bytes are left out, since they travel as the item's binary data. */
export function withoutBytes(json: unknown): IDataObject {
  const strip = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(strip);
    if (typeof value !== 'object' || value === null) return value;
    const kept = Object.entries(value).filter(([key]) => key !== 'raw');
    return Object.fromEntries(
      kept.map(([key, inner]) => [key, ['data', 'metadata'].includes(key) ? inner : strip(inner)]),
    );
  };
  return strip(json) as IDataObject;
}

/** The files among the parts, as the binary fields `data`, `data_1`, `data_2` and so on. */
export async function binaryOf(
  { helpers }: IExecuteFunctions | IWebhookFunctions,
  parts: a2a.Part[],
): Promise<{ binary?: IBinaryKeyData }> {
  const binary: IBinaryKeyData = {};
  let count = 0;
  for (const { raw, filename = '', mediaType } of parts) {
    if (raw === undefined) continue;
    const name = filename.split(/[/\\]/).at(-1) || undefined;
    const field = count === 0 ? 'data' : `data_${count}`;
    binary[field] = await helpers.prepareBinaryData(Buffer.from(raw, 'base64'), name, mediaType || undefined);
    count += 1;
  }
  return count > 0 ? { binary } : {};
}

/** The parts that a node's `text`, `options.data` and `options.binaryFields` describe for one item. */
export async function partsOfItem(context: IExecuteFunctions, index: number): Promise<a2a.Part[]> {
  // An expression can yield any type, whatever the field's.
  const text = context.getNodeParameter('text', index, '') ?? '';
  const { data, binaryFields } = context.getNodeParameter('options', index, {});
  const parts: a2a.Part[] = [];
  if (text !== '') parts.push({ text: typeof text === 'string' ? text : JSON.stringify(text) });
  if (data !== undefined && data !== '') parts.push({ data: parseJson(data, 'The Data option') });
  for (const field of commaSeparated(String(binaryFields ?? ''))) {
    const { fileName, mimeType } = context.helpers.assertBinaryData(index, field);
    const bytes = await context.helpers.getBinaryDataBuffer(index, field);
    parts.push({ raw: bytes.toString('base64'), filename: fileName, mediaType: mimeType });
  }
  return parts;
}

/** A JSON field holds text if it was typed, and a value if it came from an expression. */
export function parseJson(data: unknown, label: string): unknown {
  try {
    return typeof data === 'string' ? JSON.parse(data.trim()) : data;
  } catch (cause) {
    throw new Error(`${label} is not JSON: ${(cause as Error).message}`, { cause });
  }
}
