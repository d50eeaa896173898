// The devtools' view of what passed to and from the agents, newest first.

import { type ReactNode, useCallback, useState } from 'react';
import type { Fleet, FleetEvent } from '../../fleet/fleet.js';
import type { TimelineEntry } from '../../wire.js';
import { useCacheEntry, useFleet } from '../context.js';
import { Choices, COLORS, Row, useGlance } from './rows.js';

interface Line {
  id: string | number;
  at: string;
  agent: string;
  type: string;
  words: string;
  taskId: string | null;
}

export function Timeline(): ReactNode {
  const fleet = useFleet();
  return fleet ? <FleetTimeline fleet={fleet} /> : <HubTimeline />;
}

/** A fleet has more kinds of events than the topic that it shares with a hub. */
function FleetTimeline({ fleet }: { fleet: Fleet }): ReactNode {
  const newestFirst = useCallback(() => fleet.timeline().toReversed(), [fleet]);
  const events = useGlance(newestFirst) ?? [];
  const lacksWire = events.length > 0 && !events.some(({ type }) => type === 'wire');
  return (
    <>
      {lacksWire && <Row name="">Create the fleet with wireLog: true to see its requests.</Row>}
      <Lines lines={events.map((event) => ({ ...event, id: event.seq, words: fleetWords(event) }))} />
    </>
  );
}

function HubTimeline(): ReactNode {
  const { data = [], error } = useCacheEntry({ kind: 'timeline' });
  return error?.message ?? <Lines lines={data.map(hubLine)} />;
}

function Lines({ lines }: { lines: Line[] }): ReactNode {
  const [chosen, choose] = useState('all');
  const types = [...new Set(['all', chosen, ...lines.map(({ type }) => type)])].sort();
  const shown = lines.filter(({ type }) => chosen === 'all' || type === chosen);
  return (
    <>
      <Choices names={types} chosen={chosen} choose={choose} />
      {shown.map(({ id, at, agent, type, words, taskId }) => (
        <Row key={id} name={`${new Date(at).toLocaleTimeString()} ${agent}`}>
          <span style={{ color: COLORS.chosen }}>{type}</span> {words}{' '}
          {taskId && <span title={taskId}>· task …{taskId.slice(-6)}</span>}
        </Row>
      ))}
    </>
  );
}

function hubLine({ id, at, agent, upstreamTaskId, event }: TimelineEntry): Line {
  const line = { id, at, agent, taskId: upstreamTaskId, type: event.kind };
  if (event.kind === 'wire') return { ...line, words: wireWords(event) };
  return { ...line, words: event.kind === 'stream' ? event.change : event.state };
}

function fleetWords(event: FleetEvent): string {
  switch (event.type) {
    case 'wire':
      return wireWords(event);
    case 'stream':
      return event.change;
    case 'status':
    case 'task-status':
      return event.state;
    case 'artifact':
      return event.artifactId;
    case 'gate':
      return event.outcome ?? 'opened';
    default:
      return '';
  }
}

type Exchange = Pick<Extract<FleetEvent, { type: 'wire' }>, 'method' | 'bytes' | 'status' | 'millis'>;

function wireWords({ method, bytes, status, millis }: Exchange): string {
  if (millis === null) return `→ ${method} ${bytes ?? 0} B`;
  return `← ${method} ${status ?? 'failed'} in ${millis} ms`;
}
