// The card that says where a task's time went.

import type { Activity } from '@a2ax/client';
import { memo, type ReactNode } from 'react';
import { visible } from '../approval/draft';
import { duration } from '../format';
import { useNow } from '../ui';
import { busyTime, lanesOf } from './time';

const SPANS_SHOWN = 200;

export const TimeSpent = memo(function TimeSpent({ activity }: { activity: Activity }): ReactNode {
  const { periods, firstTextAt, tokens } = activity;
  const now = useNow(periods.some(({ end }) => end === null));
  const [first, last] = [periods[0], periods.at(-1)];
  if (!first || !last) return null;

  const start = Date.parse(first.start);
  const length = Math.max(1, (last.end ? Date.parse(last.end) : Math.max(now, Date.parse(last.start))) - start);
  const share = (ms: number): string => `${(100 * ms) / length}%`;
  const firstText = firstTextAt ? busyTime(activity, Date.parse(firstTextAt)) : undefined;
  return (
    <section className="card time-spent" aria-label="Where the time went">
      <h2 className="label">
        Where the time went <b>{duration(length)}</b>
      </h2>
      <ul>
        {lanesOf(activity, now).map(({ name, kind, spans, total }) => (
          <li key={`${kind} ${name}`} data-kind={kind}>
            <span className="clip">
              {kind === 'tool' ? <code className="mono">{visible(name)}</code> : name}
              {kind === 'tool' && spans.length > 1 && <small> ×{spans.length}</small>}
            </span>
            <small>{duration(total)}</small>
            <span className="track">
              {spans.slice(-SPANS_SHOWN).map((span, index) => (
                <i key={index} style={{ left: share(span.start - start), width: share(span.end - span.start) }} />
              ))}
            </span>
          </li>
        ))}
      </ul>
      {(firstText !== undefined || tokens) && (
        <dl>
          {firstText !== undefined && (
            <>
              <dt>First text after</dt>
              <dd>{duration(firstText)}</dd>
            </>
          )}
          {tokens && (
            <>
              <dt>Tokens</dt>
              <dd>
                {tokens.input.toLocaleString()} in, {tokens.output.toLocaleString()} out
              </dd>
            </>
          )}
        </dl>
      )}
    </section>
  );
});
