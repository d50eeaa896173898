// Keeps the model from deciding a question that it has not seen, and from approving a tool call with a message.
//
// Some agents take the next message of a conversation for the answer to the call that waits in it.
import { json } from './a2ax.ts';
import { isLive, nameOf } from './agents.ts';
import { read, taskCommand } from './exchange.ts';
import type { Result } from './session.ts';
import { conversations } from './state.ts';
import { harmless } from './text.ts';
import { type ToolCall, Turn } from './turn.ts';

interface Approval {
  taskId?: string;
  asked: { calls?: ToolCall[] };
}

export class ModelLimits {
  /** The open question that the model was last shown of each task. */
  private readonly shown = new Map<string, Turn>();
  /** The model's last message to each agent. */
  private readonly sending = new Map<string, Promise<unknown>>();

  /** Notes how a task stood in a result that joins the model's context. */
  wasShown(turn: Turn): void {
    if (!turn.taskId) return;
    if (turn.isPaused && !turn.isDenied) this.shown.set(turn.taskId, turn.copy());
    else this.shown.delete(turn.taskId);
  }

  questionOf(taskId: string): Turn {
    const turn = this.shown.get(taskId);
    if (!turn) throw new Error('You were shown no open question of this task. Give the whole id from a result.');
    return turn.copy();
  }

  /** Has `send` send a message, unless a tool call waits in the conversation. Messages to one agent take turns. */
  async send(reference: string, send: (agent: string) => Promise<Result>): Promise<Result> {
    const agent = await nameOf(reference);
    const sent = (this.sending.get(agent) ?? Promise.resolve()).then(() => this.sendNow(agent, send));
    this.sending.set(
      agent,
      sent.catch(() => undefined),
    );
    return sent;
  }

  private async sendNow(agent: string, send: (agent: string) => Promise<Result>): Promise<Result> {
    const unfinished = await unfinishedIn(agent);
    const waiting = await withOpenCall(unfinished);
    if (waiting) {
      this.wasShown(waiting);
      const text = `Nothing was sent, because a tool call waits for a decision.\n${waiting.describe()}`;
      return { turn: waiting, text: harmless(text), ok: false };
    }
    // A running task may come to a call before the message arrives, and a denied call may still be waiting.
    if (unfinished.some((turn) => !turn.isPaused || turn.calls.length > 0)) conversations.delete(agent);
    const result = await send(agent);
    // The message may have begun a task that nobody here knows of.
    if (result.turn.state === 'sending') conversations.delete(agent);
    return result;
  }
}

/** The tasks of the conversation with an agent that have not ended, as they stand now. */
async function unfinishedIn(agent: string): Promise<Turn[]> {
  const conversation = conversations.get(agent);
  if (!conversation || !isLive(conversation)) return [];
  const pending = await json<{ id: string; contextId: string }[]>(['pending', '--offline']);
  const turns = pending
    .filter(({ contextId }) => contextId === conversation.contextId)
    .map(({ id }) => new Turn(agent, id));
  // A task that cannot be read counts as running.
  await Promise.all(turns.map((turn) => read(turn, taskCommand(turn, 'get')).catch(() => undefined)));
  return turns.filter((turn) => !turn.hasEnded);
}

export async function withOpenCall(turns: Turn[]): Promise<Turn | undefined> {
  if (!turns.some((turn) => turn.isPaused)) return undefined;
  const open = await json<Approval[]>(['approvals', 'list', '--offline']);
  return turns.find(
    (turn) => turn.isPaused && open.some(({ taskId, asked }) => taskId === turn.taskId && asked.calls?.length),
  );
}
