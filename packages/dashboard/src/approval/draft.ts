// What a person has typed into a card, and the decision that each button makes of it.

import type { Decision, InputData, InputPart, Prompt } from '@a2ax/client';

export type Choice = Decision['action'];

export interface Draft {
  reason: string;
  answer: string;
  /** The answer's data. Undefined while its field is closed. */
  json: string | undefined;
  files: File[];
  /** Arguments as JSON text, by call id, for the calls whose editors are open. */
  edits: ReadonlyMap<string, string>;
}

export const BLANK: Draft = { reason: '', answer: '', json: undefined, files: [], edits: new Map() };

export function answerParts({ answer, json, files }: Draft): InputPart[] {
  const parts: InputPart[] = [];
  if (answer.trim()) parts.push(answer.trim());
  if (json?.trim()) parts.push({ json: json.trim() });
  return [...parts, ...files];
}

/** The arguments that differ from the agent's, by call id. */
export function changedArguments(prompt: Prompt, { edits }: Draft): [string, string][] {
  const original = (id: string): string | null | undefined =>
    prompt.asked.calls.find((call) => call.id === id)?.arguments;
  return [...edits].filter(([id, json]) => json.trim() !== visible(original(id) ?? ''));
}

export function hasContent(prompt: Prompt, draft: Draft): boolean {
  return draft.reason.trim() !== '' || answerParts(draft).length > 0 || changedArguments(prompt, draft).length > 0;
}

/** Throws rather than drop words that the choice cannot carry, since they may say the opposite. */
export function decisionOf(choice: Choice, prompt: Prompt, draft: Draft): Decision {
  const reason = draft.reason.trim();
  const parts = answerParts(draft);
  const changes = changedArguments(prompt, draft);
  if (choice !== 'deny' && reason) throw new Error('there is a reason to deny; press Deny, or clear the reason first');
  if (choice !== 'answer' && parts.length > 0) {
    const verb = choice === 'deny' ? 'a denial' : 'an approval';
    throw new Error(`${verb} would leave out the answer that you have entered; clear that first`);
  }
  if (choice === 'deny') return { action: 'deny', reason };
  if (choice === 'answer') {
    if (changes.length > 0) throw new Error('an answer would leave out the changed arguments; undo those first');
    if (draft.json?.trim()) checkJson(draft.json, 'the data is');
    return { action: 'answer', message: parts };
  }
  for (const [, json] of changes) checkJson(json, 'the arguments are');
  const edits = changes.map(([id, json]): [string, InputData] => [id, { json }]);
  return { action: 'approve', arguments: Object.fromEntries(edits) };
}

function checkJson(text: string, subject: string): void {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${subject} not JSON: ${(error as Error).message}`, { cause: error });
  }
}

/** Escapes characters that are invisible or reorder their neighbours. JSON text keeps its value. */
export function visible(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replaceAll(/\p{Cf}/gu, (character) => character.split('').map(escape).join(''));
}

/** Prose keeps its joiners, which scripts and emoji need, but not the characters that reorder it. */
export function inOrder(text: string): string {
  return text.replaceAll(/[\u202a-\u202e\u2066-\u2069]/gu, visible);
}
