// Between A2A parts and n8n items.
import { Part } from '@a2a-js/sdk';
import type { IBinaryKeyData, IDataObject, IExecuteFunctions, IWebhookFunctions } from 'n8n-workflow';

export function textOf(parts: Part[], separator = ''): string {
  return parts.flatMap(({ content }) => (content?.$case === 'text' ? [content.value] : [])).join(separator);
}

export function dataOf(parts: Part[]): IDataObject[] {
  return parts.flatMap(({ content }) => (content?.$case === 'data' ? [content.value as IDataObject] : []));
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
  parts: Part[],
): Promise<{ binary?: IBinaryKeyData }> {
  const binary: IBinaryKeyData = {};
  let count = 0;
  for (const { content, filename, mediaType } of parts) {
    if (content?.$case !== 'raw') continue;
    const name = filename.split(/[/\\]/).at(-1) || undefined;
    const field = count === 0 ? 'data' : `data_${count}`;
    binary[field] = await helpers.prepareBinaryData(Buffer.from(content.value), name, mediaType || undefined);
    count += 1;
  }
  return count > 0 ? { binary } : {};
}

/** The parts that a node's `text`, `options.data` and `options.binaryFields` describe for one item. */
export async function partsOfItem(context: IExecuteFunctions, index: number): Promise<Part[]> {
  // An expression can yield any type, whatever the field's.
  const text = context.getNodeParameter('text', index, '') ?? '';
  const { data, binaryFields } = context.getNodeParameter('options', index, {});
  const parts: Part[] = [];
  if (text !== '') parts.push(Part.fromJSON({ text: typeof text === 'string' ? text : JSON.stringify(text) }));
  if (data !== undefined && data !== '') parts.push(Part.fromJSON({ data: parseData(data) }));
  for (const field of commaSeparated(String(binaryFields ?? ''))) {
    const { fileName, mimeType } = context.helpers.assertBinaryData(index, field);
    const value = await context.helpers.getBinaryDataBuffer(index, field);
    parts.push({
      content: { $case: 'raw', value },
      filename: fileName ?? '',
      mediaType: mimeType,
      metadata: undefined,
    });
  }
  return parts;
}

function parseData(data: unknown): unknown {
  try {
    return typeof data === 'string' ? JSON.parse(data.trim()) : data;
  } catch (cause) {
    throw new Error(`The Data option is not JSON: ${(cause as Error).message}`, { cause });
  }
}
