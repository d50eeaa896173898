import { harmless, label } from './text.ts';
import type { Turn } from './turn.ts';

const REDRAW_MS = 100;
const TAIL = 160;

/** A line for each turn with its newest text and note, redrawn at a pace that a burst of chunks cannot raise. */
export class Board {
  private readonly turns = new Set<Turn>();
  private readonly draw: (lines: string[]) => void;
  private pending?: NodeJS.Timeout;

  constructor(draw: (lines: string[]) => void) {
    this.draw = draw;
  }

  readonly progress = (turn: Turn): void => {
    this.turns.add(turn);
    this.pending ??= setTimeout(() => {
      this.pending = undefined;
      this.draw([...this.turns].map(line));
    }, REDRAW_MS);
  };

  close(): void {
    clearTimeout(this.pending);
  }
}

function line({ agent, taskId = '', state, answer, progress }: Turn): string {
  const tail = answer.slice(-TAIL).toWellFormed();
  const note = progress && `(${progress.slice(0, TAIL).toWellFormed()})`;
  return harmless(`${label(agent)} ${taskId} ${state} ${tail} ${note}`.replace(/\s+/g, ' ').trim());
}
