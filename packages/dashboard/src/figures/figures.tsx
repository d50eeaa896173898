// An agent's figures over time, and for an operator the same by caller. The window and the caller are in the address.

import type { AgentFigures, Figures as Measured } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { compact, duration } from '../format';
import { link, useRoute } from '../route';
import { Indexing } from '../search/results';
import { Loaded, useLast } from '../ui';
import { Chart, type Moment, type Series } from './chart';

const WINDOWS = { hour: 'Hour', day: 'Day', week: 'Week', month: 'Month' } as const;
const LENGTHS = { hour: 'hour', day: '24 hours', week: '7 days', month: '30 days' } as const;
type Window = keyof typeof WINDOWS;

const TIMINGS = { duration: 'Duration', firstText: 'Time to first text', queueWait: 'Queue wait' } as const;
type Timing = keyof typeof TIMINGS;

const DAY_SECONDS = 86_400;

export function Figures({ agent }: { agent: string }): ReactNode {
  const { query } = useRoute();
  const windows = Object.keys(WINDOWS) as Window[];
  const window = windows.find((name) => name === query.get('last')) ?? 'day';
  const caller = query.get('caller') || undefined;
  const entry = useCacheEntry({ kind: 'figures', agent, window, caller });
  // The charts stay under their own heading while others load, so that the page does not jump.
  const last = useLast(entry.data);
  const shownWindow = useLast(entry.data || entry.error ? window : undefined) ?? window;
  const shownCaller = useLast(entry.data || entry.error ? (caller ?? '') : undefined) ?? caller;
  const linkTo = (change: { last?: Window; caller?: string }): string =>
    link(`agents/${agent}`, { last: window, caller, ...change });
  return (
    <section className="stack figures" aria-label="Figures" aria-busy={!entry.data && !entry.error}>
      <header>
        <h2>The last {LENGTHS[shownWindow]}</h2>
        {shownCaller && (
          <a className="chip" href={linkTo({ caller: undefined })} title="Show all callers">
            <span className="clip">Only {shownCaller}</span> <X />
          </a>
        )}
        <nav className="segments" aria-label="Window">
          {windows.map((name) => (
            <a key={name} href={linkTo({ last: name })} aria-current={name === window}>
              {WINDOWS[name]}
            </a>
          ))}
        </nav>
      </header>
      <Loaded entry={entry.error ? entry : { ...entry, data: last }}>
        {(figures) => (
          <>
            {figures.indexing && <Indexing />}
            <Charts figures={figures} agent={agent} caller={shownCaller} />
            {!shownCaller && figures.callers.length > 0 && (
              <Callers figures={figures} linkTo={(caller) => linkTo({ caller })} />
            )}
          </>
        )}
      </Loaded>
    </section>
  );
}

function Charts({ figures, agent, caller }: { figures: AgentFigures; agent: string; caller?: string }): ReactNode {
  const { buckets, bucketSeconds, total } = figures;
  const time = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
  const date = { month: 'short', day: 'numeric' } as const;
  const isOfDays = buckets.length * bucketSeconds > DAY_SECONDS;
  const names = new Intl.DateTimeFormat(undefined, isOfDays ? { ...date, ...time } : time);
  const ticks = new Intl.DateTimeFormat(undefined, isOfDays ? date : time);
  const moments = (show?: string): Moment[] =>
    buckets.map(({ at }) => {
      const since = new Date(at);
      const until = new Date(since.getTime() + bucketSeconds * 1000);
      return {
        name: `${names.format(since)} – ${names.format(until)}`,
        tick: ticks.format(since),
        // A task counts when it ends and is listed by when it began, so a `since` would hide the slow ones.
        href: link('tasks', { agent, caller, show, until: until.toISOString() }),
      };
    });
  const all = moments();
  const series = (name: string, colour: Series['colour'], pick: (of: Measured) => number | undefined): Series => ({
    name,
    colour,
    values: buckets.map((bucket) => pick(bucket.figures) ?? null),
    overall: pick(total) ?? null,
  });
  const none = 'Nothing ended in this time';
  const counts = { shape: 'bars', format: compact, moments: all } as const;
  const tasks = series('Ended', 'main', ({ tasks }) => tasks);
  const failures = series('Failed or rejected', 'bad', ({ failed }) => failed);
  const tokens = [
    series('In', 'second', ({ tokens }) => tokens?.input),
    series('Out', 'main', ({ tokens }) => tokens?.output),
  ];
  return (
    <div className="charts">
      <Chart {...counts} title="Tasks" series={[tasks]} empty={none} />
      <Chart {...counts} title="Failures" series={[failures]} moments={moments('failed')} empty="No failures" />
      <Chart {...counts} title="Tokens" series={tokens} empty="The agent reported none" />
      {(Object.keys(TIMINGS) as Timing[]).map((timing) => (
        <Chart
          key={timing}
          title={TIMINGS[timing]}
          shape="lines"
          format={duration}
          moments={all}
          series={[
            series('Median', 'main', (figures) => figures[timing]?.p50),
            series('95th percentile', 'second', (figures) => figures[timing]?.p95),
          ]}
          empty={total.tasks > 0 ? 'None was measured' : none}
        />
      ))}
    </div>
  );
}

function Callers({ figures, linkTo }: { figures: AgentFigures; linkTo(caller: string): string }): ReactNode {
  const timings = Object.keys(TIMINGS) as Timing[];
  return (
    <div className="card scroll" role="group" aria-label="By caller" tabIndex={0}>
      <table className="callers">
        <caption>
          {figures.moreCallers && `These are the ${figures.callers.length} busiest callers. `}
          Times are the median, and then the 95th percentile.
        </caption>
        <thead>
          <tr>
            {['Caller', 'Tasks', 'Failures', 'Tokens', ...Object.values(TIMINGS)].map((name) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {figures.callers.map(({ id, figures }) => (
            <tr key={id}>
              <th scope="row">
                <a className="clip" href={linkTo(id)}>
                  {id}
                </a>
              </th>
              <td>{figures.tasks.toLocaleString()}</td>
              <td>{figures.failed.toLocaleString()}</td>
              <td>{figures.tokens ? compact(figures.tokens.input + figures.tokens.output) : '–'}</td>
              {timings.map((timing) => {
                const spread = figures[timing];
                return (
                  <td key={timing}>
                    {spread ? duration(spread.p50) : '–'} {spread && <small>/ {duration(spread.p95)}</small>}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
