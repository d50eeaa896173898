// What a person can decide about an approval, and how the hub's API takes that.

import { encodeData, encodeParts, type Input, type InputData, messageOf } from './input.js';

export type Decision =
  /** `arguments` replaces those of the calls that it names by id, where `abilities.edit` allows that. */
  | { action: 'approve'; arguments?: Record<string, InputData>; message?: undefined }
  /** With a message, `approve` means the same as `answer`. */
  | { action: 'answer' | 'approve'; message: Input | undefined; arguments?: undefined }
  | { action: 'deny'; reason?: string };

export async function encodeDecision(decision: Decision): Promise<{ verb: 'approve' | 'deny'; body: string }> {
  if (decision.action === 'deny') return { verb: 'deny', body: JSON.stringify({ reason: decision.reason ?? '' }) };

  // A misspelled denial, or a misspelled answer or edit, must not pass for an approval.
  if (!['approve', 'answer'].includes(decision.action))
    throw new TypeError(`a decision's action is approve, answer or deny, not ${decision.action}`);
  const unknown = Object.keys(decision).find((name) => !['action', 'message', 'arguments', 'reason'].includes(name));
  if (unknown) throw new TypeError(`a decision has no ${unknown}; give it a message or arguments`);

  const { parts, metadata } = messageOf(decision.message ?? []);
  if (Object.keys(metadata ?? {}).length > 0)
    throw new TypeError('an answer carries only parts; put its metadata on one of them');
  const edits = Object.entries(decision.arguments ?? {});
  if (parts.length > 0) {
    if (edits.length > 0) throw new TypeError('a decision has either a message or arguments; leave one out');
    return { verb: 'approve', body: `{"parts":${await encodeParts(parts)}}` };
  }
  // The hub would take an empty answer for an approval.
  const isAnswer = decision.action === 'answer' || decision.message !== undefined;
  if (isAnswer) throw new TypeError('the answer is empty; give it text, data or a file');
  if (edits.length === 0) return { verb: 'approve', body: '{}' };
  const members = edits.map(([callId, value]) => `${JSON.stringify(callId)}:${encodeData(value)}`);
  return { verb: 'approve', body: `{"arguments":{${members.join()}}}` };
}
