// Sorts a task into what was said, what came out, and the agent's thoughts and tool calls on the way.

import type { Artifact, Message, Part, Task, ToolUse } from '@a2ax/client';

export type WorkStep = { order: number; thought: string } | { order: number; call: ToolUse };

export type Item =
  | { kind: 'message'; key: string; message: Message }
  | { kind: 'artifact'; key: string; artifact: Artifact }
  /** All that the agent thought and called after one message of the user's. */
  | { kind: 'work'; key: string; steps: WorkStep[] };

export function isWork(part: Part): boolean {
  return part.kind === 'thought' || (part.kind === 'data' && part.tool === true);
}

/** Oldest first. `asking` is a message that is shown elsewhere, but for its thoughts. */
export function itemsOf({ messages, artifacts, activity }: Task, asking?: Message): Item[] {
  const entries: (WorkStep | { order: number; item: Item })[] = [];

  /** Adds its thoughts, and gives the rest. It is the same object if nothing was taken, so it is not drawn again. */
  function withoutWork<T extends Message | Artifact>(holder: T): T | undefined {
    const { order, parts } = holder;
    if (!parts.some(isWork)) return holder;
    for (const part of parts) if (part.kind === 'thought') entries.push({ order, thought: part.text });
    const rest = parts.filter((part) => !isWork(part));
    return rest.length > 0 ? { ...holder, parts: rest } : undefined;
  }

  messages.forEach((whole, index) => {
    const message = whole.fromUser || whole.decided ? whole : withoutWork(whole);
    if (!message || whole === asking) return;
    entries.push({ order: message.order, item: { kind: 'message', key: `m${index}`, message } });
  });
  for (const whole of artifacts) {
    const artifact = withoutWork(whole);
    if (artifact) entries.push({ order: artifact.order, item: { kind: 'artifact', key: `a${artifact.id}`, artifact } });
  }
  for (const call of activity.toolCalls) entries.push({ order: call.order, call });

  const items: Item[] = [];
  let steps: WorkStep[] | undefined;
  for (const entry of entries.sort((a, b) => a.order - b.order)) {
    if ('item' in entry) {
      items.push(entry.item);
      if (entry.item.kind === 'message' && entry.item.message.fromUser) steps = undefined;
    } else if (steps) {
      steps.push(entry);
    } else {
      steps = [entry];
      items.push({ kind: 'work', key: `w${entry.order}`, steps });
    }
  }
  return items;
}
