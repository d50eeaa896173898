// Where a task's time went, as lanes over one axis. Times are in milliseconds.

import type { Activity } from '@a2ax/client';

export interface Span {
  start: number;
  end: number;
}

export interface Lane {
  name: string;
  kind: 'queue' | 'run' | 'wait' | 'tool';
  spans: Span[];
  /** Calls that overlap count once. */
  total: number;
}

const PERIOD_NAMES = { queue: 'In the queue', run: 'Working', wait: 'Waiting for a person' } as const;
const TOOLS_SHOWN = 6;

function covered(spans: Span[]): number {
  let total = 0;
  let reached = -Infinity;
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    total += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return total;
}

/** The queue, the work, the tools that took longest, and the waits. What is still going on lasts until `now`. */
export function lanesOf({ periods, toolCalls }: Activity, now: number): Lane[] {
  const lane = (name: string, kind: Lane['kind'], spans: Span[]): Lane => ({
    name,
    kind,
    spans,
    total: covered(spans),
  });
  const span = (start: string, end: string | null): Span => ({
    start: Date.parse(start),
    end: Math.max(Date.parse(start), end ? Date.parse(end) : now),
  });
  const periodLane = (kind: keyof typeof PERIOD_NAMES): Lane => {
    const spans = periods.filter((period) => period.kind === kind).map(({ start, end }) => span(start, end));
    return lane(PERIOD_NAMES[kind], kind, spans);
  };

  const byTool = new Map<string, Span[]>();
  for (const { name, start, end } of toolCalls) {
    if (!start || !end) continue;
    const spans = byTool.get(name) ?? [];
    spans.push(span(start, end));
    byTool.set(name, spans);
  }
  const tools = [...byTool].map(([name, spans]) => lane(name, 'tool', spans));
  const slowest = tools.toSorted((a, b) => b.total - a.total).slice(0, TOOLS_SHOWN);
  const lanes = [periodLane('queue'), periodLane('run'), ...tools.filter((tool) => slowest.includes(tool))];
  return [...lanes, periodLane('wait')].filter(({ spans }) => spans.length > 0);
}

/** The time from a task's arrival to its end, or to `until`, without its waits for a person. */
export function busyTime({ periods }: Activity, until = Infinity): number | undefined {
  const busy = periods.filter(({ kind }) => kind !== 'wait');
  const spans = busy.map(({ start, end }) => ({
    start: Date.parse(start),
    end: Math.min(end ? Date.parse(end) : Infinity, until),
  }));
  const total = covered(spans);
  return spans.length > 0 && Number.isFinite(total) ? total : undefined;
}

/** The time of the waits for a person that have ended. */
export function waitingTime({ periods }: Activity): number {
  const waits = periods.filter(({ kind }) => kind === 'wait');
  return covered(waits.map(({ start, end }) => ({ start: Date.parse(start), end: Date.parse(end ?? start) })));
}
