// A small chart over time, as bars or lines. Pointing at a moment, or reaching it with the arrow keys, reads it out.

import { type KeyboardEvent, type PointerEvent, type ReactNode, useState } from 'react';
import { go } from '../route';
import { ceiling, linePath } from './scale';

export interface Series {
  name: string;
  colour: 'main' | 'second' | 'bad';
  /** One for each moment. Null where nothing was measured. */
  values: (number | null)[];
  /** Its value over the whole time. */
  overall: number | null;
}

export interface Moment {
  name: string;
  /** Its short name on the axis. */
  tick: string;
  /** Where the tasks up to it are listed. */
  href: string;
}

interface Props {
  title: string;
  /** Bars are stacked, the first series lowest. */
  shape: 'bars' | 'lines';
  moments: Moment[];
  series: Series[];
  format(value: number): string;
  /** What to say if there is no value at all. */
  empty: string;
}

export function Chart({ title, shape, moments, series, format, empty }: Props): ReactNode {
  const [pointedAt, point] = useState<number>();
  const last = moments.length - 1;
  const at = Math.min(pointedAt ?? last, last);
  const moment = pointedAt === undefined ? undefined : moments[at];
  const shown = (value: number | null | undefined): string => (typeof value === 'number' ? format(value) : '–');
  const hasValues = series.some(({ values }) => values.some((value) => (shape === 'bars' ? value : value !== null)));
  const stacked = (index: number, upTo: number): number =>
    series.slice(0, upTo).reduce((sum, { values }) => sum + (values[index] ?? 0), 0);
  const heights =
    shape === 'bars'
      ? moments.map((_, index) => stacked(index, series.length))
      : series.flatMap(({ values }) => values.map((value) => value ?? 0));
  const top = ceiling(Math.max(...heights));

  function follow({ clientX, currentTarget }: PointerEvent): void {
    const { left, width } = currentTarget.getBoundingClientRect();
    point(Math.max(0, Math.floor(((clientX - left) / width) * moments.length)));
  }
  function step(event: KeyboardEvent): void {
    const next = { ArrowLeft: at - 1, ArrowDown: at - 1, ArrowRight: at + 1, ArrowUp: at + 1, Home: 0, End: last }[
      event.key
    ];
    if (event.key === 'Enter') open();
    if (next === undefined) return;
    event.preventDefault();
    point(Math.max(0, Math.min(next, last)));
  }
  function open(): void {
    if (moment) go(moment.href);
  }

  return (
    <section className="card chart" aria-label={title}>
      <header>
        <h3 className="label">{title}</h3>
        <small>{moment?.name}</small>
      </header>
      <dl>
        {series.map(({ name, colour, values, overall }) => (
          <div key={name} data-colour={colour}>
            <dt>{name}</dt>
            <dd>{shown(moment ? values[at] : overall)}</dd>
          </div>
        ))}
      </dl>
      {hasValues ? (
        <div
          className="plot"
          role="slider"
          tabIndex={0}
          aria-label={`${title} over time`}
          aria-description="Enter lists the tasks up to that time, newest first."
          aria-valuemin={0}
          aria-valuemax={last}
          aria-valuenow={at}
          aria-valuetext={`${moments[at]?.name}: ${series.map(({ name, values }) => `${name} ${shown(values[at])}`).join(', ')}`}
          onPointerMove={follow}
          onPointerDown={follow}
          onPointerLeave={({ pointerType }) => pointerType === 'mouse' && point(undefined)}
          // A finger cannot hover, so its tap only reads out.
          onPointerUp={({ pointerType, button }) => pointerType === 'mouse' && button === 0 && open()}
          onFocus={() => point(at)}
          onBlur={() => point(undefined)}
          onKeyDown={step}
        >
          <small>{format(top)}</small>
          <svg viewBox={`0 0 ${moments.length} 100`} preserveAspectRatio="none" aria-hidden>
            {moment && <rect className="cursor" x={at} width={1} height={100} />}
            {series.map(({ name, colour, values }, layer) => (
              <g key={name} data-colour={colour}>
                {shape === 'lines' ? (
                  <Line heights={values.map((value) => (value === null ? null : (100 * value) / top))} />
                ) : (
                  values.map((value, index) => {
                    const y = 100 - (100 * stacked(index, layer + 1)) / top;
                    return (
                      !!value && <rect key={index} x={index + 0.12} width={0.76} y={y} height={(100 * value) / top} />
                    );
                  })
                )}
              </g>
            ))}
          </svg>
        </div>
      ) : (
        <p className="plot">{empty}</p>
      )}
      <footer aria-hidden>
        <small>{moments[0]?.tick}</small>
        <small>{moments[Math.floor(moments.length / 2)]?.tick}</small>
        <small>Now</small>
      </footer>
    </section>
  );
}

function Line({ heights }: { heights: (number | null)[] }): ReactNode {
  const { line, dots } = linePath(heights);
  return (
    <>
      <path d={line} />
      <path className="dots" d={dots} />
    </>
  );
}
