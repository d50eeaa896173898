// What the extension does in one pi session, until pi ends or replaces that.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ExtensionAPI, ExtensionContext } from '@earendil-works/pi-coding-agent';
import { Failure, json } from './a2ax.ts';
import { conversationFlags, keepConversation, nameOf } from './agents.ts';
import type { Decision } from './decision.ts';
import { QuestionDialogs } from './dialogs.ts';
import { type Audience, exchange, type Opening, read, taskCommand } from './exchange.ts';
import { ModelLimits } from './model.ts';
import { type Awaited, awaited } from './state.ts';
import { clipped, harmless, label } from './text.ts';
import { Turn } from './turn.ts';

/** An answer joins the model's context, so it gets the bound of pi's own tools. */
export const MAX_ANSWER = 50_000;
const MAX_ERROR = 2000;
const FIRST_RETRY_MS = 5000;
const SLOWEST_RETRY_MS = 300_000;
/** The errors after which a task will never be seen to end. */
const FOR_GOOD = ['task_not_found', 'unknown_task', 'unknown_agent'];

export interface Wait extends Pick<Audience, 'progress' | 'abort' | 'timeoutMs'> {
  /** Whether a question without a tool call also opens the menu of decisions, and not only a line for its answer. */
  offersMenu?: boolean;
}

export interface Result {
  turn: Turn;
  text: string;
  ok: boolean;
}

export function resultOf(turn: Turn, most = MAX_ANSWER): Result {
  // The agent chooses the id, and the model may run this command.
  const whole = /^\w[\w-]*$/.test(turn.taskId ?? '')
    ? `; \`a2ax task get -o text ${turn.taskId}\` prints them all`
    : '';
  return { turn, text: clipped(harmless(turn.describe()), most, whole), ok: turn.isAnswered };
}

export class Session {
  private readonly pi: ExtensionAPI;
  private readonly context: ExtensionContext;
  private readonly closing = new AbortController();
  private dialogs: Promise<unknown> = Promise.resolve();
  /** Stops the watch on each awaited task, by its record's key. */
  private readonly watches = new Map<string, AbortController>();
  /** The tasks whose end this session has announced, by the same key. */
  private readonly announced = new Map<string, Awaited>();
  readonly model = new ModelLimits();
  isAsking = false;

  constructor(pi: ExtensionAPI, context: ExtensionContext) {
    this.pi = pi;
    this.context = context;
  }

  /** Takes up the tasks that an earlier pi was waiting for. */
  async resume(): Promise<void> {
    const tasks = awaited.all();
    if (tasks.length === 0) return;
    // a2ax forgets a task on request, and when fasta2a has replaced it with a new one.
    const known = new Set((await json<{ id: string }[]>(['pending', '--all', '--offline'])).map(({ id }) => id));
    for (const { agent, taskId } of tasks) {
      if (known.has(taskId)) void this.watch(new Turn(agent, taskId));
      else awaited.delete(agent + taskId);
    }
  }

  close(): void {
    this.closing.abort();
  }

  get isClosed(): boolean {
    return this.closing.signal.aborted;
  }

  /** Shows a result, and adds it to the model's context without starting a turn. */
  post(heading: string, text: string): void {
    this.pi.sendMessage(
      { customType: 'a2a', content: `${harmless(heading)}:\n${text}`, display: true },
      { triggerTurn: false },
    );
  }

  confirm(title: string, message: string): Promise<boolean> {
    return this.context.ui.confirm(title, message);
  }

  /** Sends a message in the conversation with an agent, and waits. An error is a result too. */
  async send(reference: string, message: string, wait: Wait, most?: number): Promise<Result> {
    const turn = new Turn(await nameOf(reference));
    const command = ['stream', `--agent=${turn.agent}`, ...conversationFlags(turn.agent), '-'];
    const result = await this.see(turn, { command, input: message }, wait, most);
    keepConversation(turn);
    return result;
  }

  /** Sends the model's decision about a turn's question, and waits. */
  decide(turn: Turn, decision: Decision, wait: Wait): Promise<Result> {
    return this.see(turn, { modelDecision: decision }, wait);
  }

  /** Puts a turn's question to the user, and waits for what follows from their decision. */
  askUser(turn: Turn, wait: Wait): Promise<Result> {
    return this.see(turn, { command: taskCommand(turn, 'subscribe') }, wait);
  }

  /** Follows a task and posts its result, in place of any announcement. One that was announced is given as a notice. */
  async resubscribe(typed: Turn, wait: Wait): Promise<string | undefined> {
    const record = await this.recordOf(typed, wait);
    const turn = record ? new Turn(record.agent, record.taskId) : typed;
    const key = turn.agent + turn.taskId;
    const wasAnnounced = this.announced.has(key);
    // The record stays for now, so that the next pi announces the task if this one is closed meanwhile.
    this.watches.get(key)?.abort();
    this.watches.delete(key);

    const { text } = await this.askUser(turn, wait);
    if (wasAnnounced) return `Task ${turn.taskId}:\n${text}`;
    if (this.isClosed) return undefined;
    if (record) {
      if (turn.hasEnded || turn.taskId !== record.taskId) awaited.delete(key);
      if (!turn.hasEnded) this.announceLater(turn, turn.isPaused);
    }
    this.post(`Task ${turn.taskId}`, text);
    return undefined;
  }

  /** The awaited or announced task that the user means, who may have typed only the start of its id. */
  private async recordOf(typed: Turn, { abort }: Wait): Promise<Awaited | undefined> {
    if (this.watches.size === 0 && this.announced.size === 0) return undefined;
    const meant = new Turn(typed.agent, typed.taskId);
    // If it cannot be read, following it will say why.
    await read(meant, taskCommand(typed, 'get'), { signal: abort }).catch(() => undefined);
    const agent = typed.agent && (await nameOf(typed.agent));
    const records = [...awaited.all(), ...this.announced.values()];
    return records.find((record) => record.taskId === meant.taskId && (!agent || record.agent === agent));
  }

  async sendAsync(reference: string, message: string, timeoutMs: number): Promise<Turn> {
    const turn = new Turn(await nameOf(reference));
    const flags = ['--async', `--deadline=${timeoutMs}ms`, `--agent=${turn.agent}`, ...conversationFlags(turn.agent)];
    await read(turn, ['send', ...flags, '-'], { input: message });
    keepConversation(turn);
    if (!turn.hasEnded) this.announceLater(turn);
    return turn;
  }

  private async see(turn: Turn, opening: Opening, wait: Wait, most?: number): Promise<Result> {
    try {
      await exchange(turn, opening, this.audience(wait));
      this.model.wasShown(turn);
      return resultOf(turn, most);
    } catch (error) {
      const isRunning = turn.state !== 'sending' && !turn.hasEnded;
      const timedOut = error instanceof Failure && error.code === 'deadline';
      const cause = timedOut && isRunning ? `No result within ${wait.timeoutMs} ms.` : (error as Error).message;
      if (isRunning) this.announceLater(turn);
      const goesOn = isRunning ? `\nTask ${turn.taskId} goes on, and its end will be announced.` : '';
      return { turn, text: harmless(clipped(cause, MAX_ERROR, '') + goesOn), ok: false };
    }
  }

  private announceLater({ agent, taskId = '' }: Turn, wasAsked = false): void {
    if (this.watches.has(agent + taskId)) return;
    awaited.set(agent + taskId, { agent, taskId });
    void this.watch(new Turn(agent, taskId), wasAsked);
  }

  /** `wasAsked` says that the user has just left the task's question open. */
  private async watch(turn: Turn, wasAsked = false): Promise<void> {
    let key = turn.agent + turn.taskId;
    const stop = new AbortController();
    const leave = AbortSignal.any([stop.signal, this.closing.signal]);
    this.watches.set(key, stop);
    // fasta2a goes on in a new task after an answer.
    const progress = ({ agent, taskId = '' }: Turn): void => {
      if (agent + taskId === key || !awaited.delete(key)) return;
      this.watches.delete(key);
      key = agent + taskId;
      awaited.set(key, { agent, taskId });
      this.watches.set(key, stop);
    };
    const audience = this.audience({ progress }, leave);
    const heading = (): string => `${label(turn.agent)}, task ${turn.taskId}`;
    for (let failures = 0; !leave.aborted; failures += 1) {
      try {
        if (!wasAsked) {
          await exchange(turn, { command: taskCommand(turn, 'subscribe') }, audience);
          leave.throwIfAborted();
          this.model.wasShown(turn);
          if (turn.isPaused) this.post(heading(), resultOf(turn).text);
        }
        if (wasAsked || turn.isPaused)
          await exchange(turn, { command: taskCommand(turn, 'subscribe', '--follow') }, audience);
        leave.throwIfAborted();
        this.watches.delete(key);
        if (awaited.delete(key)) {
          this.announced.set(key, { agent: turn.agent, taskId: turn.taskId ?? '' });
          this.post(heading(), resultOf(turn).text);
        }
        return;
      } catch (error) {
        if (leave.aborted) return;
        const isLost = error instanceof Failure && FOR_GOOD.includes(error.code);
        if (isLost || failures === 0) {
          const verdict = isLost ? 'is lost' : 'cannot be followed for now';
          this.context.ui.notify(harmless(`${heading()} ${verdict}: ${(error as Error).message}`), 'warning');
        }
        if (isLost) {
          this.watches.delete(key);
          awaited.delete(key);
          return;
        }
        await sleep(Math.min(FIRST_RETRY_MS * 2 ** failures, SLOWEST_RETRY_MS), undefined, { ref: false });
      }
    }
  }

  private audience(wait: Wait, leave = this.closing.signal): Audience {
    const signal = AbortSignal.any([leave, wait.abort ?? leave]);
    return {
      ...wait,
      leave,
      ask: (turn) => this.ask(turn, wait, signal),
      warn: (message) => this.context.ui.notify(harmless(message), 'warning'),
    };
  }

  /** pi shows one dialog at a time, so the questions of tasks that run side by side queue here. */
  private ask(turn: Turn, { offersMenu }: Wait, signal: AbortSignal): Promise<Decision | undefined> {
    const answer = this.dialogs.then(async () => {
      if (signal.aborted || !this.context.hasUI) return undefined;
      const dialogs = new QuestionDialogs(this.context.ui, turn, signal);
      this.isAsking = true;
      try {
        return await (offersMenu || turn.calls.length > 0 ? dialogs.menu() : dialogs.line());
      } finally {
        this.isAsking = false;
      }
    });
    this.dialogs = answer.catch(() => undefined);
    return answer;
  }
}
