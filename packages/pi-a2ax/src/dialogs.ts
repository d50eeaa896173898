// Puts a task's question to the user. Closing any dialog leaves the question open.
import type { ExtensionContext } from '@earendil-works/pi-coding-agent';
import type { Decision } from './decision.ts';
import { harmless, label } from './text.ts';
import type { Turn } from './turn.ts';

const LATER = 'Decide later';
const APPROVE = 'Approve';
const CHANGE = 'Approve with changed arguments';
const DENY = 'Deny';
const ANSWER = 'Answer with text, data or a file';

export class QuestionDialogs {
  private readonly ui: ExtensionContext['ui'];
  private readonly turn: Turn;
  private readonly signal: AbortSignal;

  constructor(ui: ExtensionContext['ui'], turn: Turn, signal: AbortSignal) {
    this.ui = ui;
    this.turn = turn;
    this.signal = signal;
  }

  /** It is never cut, so that nobody approves what they have not seen. */
  private get question(): string {
    const wants = this.turn.state === 'auth-required' ? 'needs authorization' : 'asks';
    return harmless(`${label(this.turn.agent)} ${wants}: ${this.turn.note}`);
  }

  /** Asks for a line of text, which is all that most questions need. */
  async line(): Promise<Decision | undefined> {
    const text = await this.input(this.question);
    return text?.trim() ? { kind: 'answer', text } : undefined;
  }

  /** Offers every decision. The first choice decides nothing, since the user may be typing when the menu opens. */
  async menu(): Promise<Decision | undefined> {
    const { approve, edit } = this.turn.abilities;
    const choices = [LATER, ...(approve ? [APPROVE] : []), ...(edit ? [CHANGE] : []), DENY, ANSWER];
    switch (await this.ui.select(this.question, choices, { signal: this.signal })) {
      case APPROVE:
        return this.confirm(new Map());
      case CHANGE:
        return this.change();
      case DENY:
        return this.deny();
      case ANSWER:
        return this.answer();
      default:
        return undefined;
    }
  }

  private async confirm(changed: Map<number, string>): Promise<Decision | undefined> {
    const changes = [...changed].map(([at, json]) => `Call ${at + 1} will run with your arguments instead: ${json}`);
    const isSure = await this.ui.confirm('Approve this?', [this.question, ...changes].join('\n'), {
      signal: this.signal,
    });
    return isSure ? { kind: 'approve', changed } : undefined;
  }

  private async change(): Promise<Decision | undefined> {
    const changed = new Map<number, string>();
    for (const at of this.turn.calls.keys()) {
      const json = await this.input(
        `${this.question}\nAll the arguments of call ${at + 1} as JSON, or nothing to keep them:`,
      );
      if (json === undefined) return undefined;
      if (json.trim()) changed.set(at, json.trim());
    }
    return this.confirm(changed);
  }

  private async deny(): Promise<Decision | undefined> {
    const reason = await this.input('Why is it denied? You may leave this empty.');
    return reason === undefined ? undefined : { kind: 'deny', reason };
  }

  private async answer(): Promise<Decision | undefined> {
    const text = await this.input(`${this.question}\nThe text of your answer, or nothing:`);
    if (text === undefined) return undefined;
    const data = await this.input('Its data as JSON, or nothing:');
    if (data === undefined) return undefined;
    const file = await this.input('The path or URL of its file, or nothing:');
    if (file === undefined) return undefined;
    return { kind: 'answer', text, data: data.trim(), file: file.trim() };
  }

  private input(title: string): Promise<string | undefined> {
    return this.ui.input(title, '', { signal: this.signal });
  }
}
