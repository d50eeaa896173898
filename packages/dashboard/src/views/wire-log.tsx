import type { TimelineEntry, TimelineEvent } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { Activity } from 'lucide-react';
import { memo, type ReactNode, useState } from 'react';
import { bytes, clock, duration } from '../format';
import { PEER_STATES, type Tone } from '../states';
import { Avatar, Empty, Loaded, Page } from '../ui';

const FILTERS = {
  Everything: () => true,
  Requests: (event) => event.kind === 'wire',
  Streams: (event) => event.kind === 'stream',
  Trouble: (event) => ['bad', 'wait'].includes(describe(event).tone),
} satisfies Record<string, (event: TimelineEvent) => boolean>;

const STREAM_CHANGES: Record<string, [string, Tone]> = {
  drop: ['Dropped', 'wait'],
  resubscribe: ['Resumed', 'good'],
  fallback: ['Polling', 'wait'],
};

function describe(event: TimelineEvent): { what: string; name: string; tone: Tone } {
  if (event.kind === 'status') return { what: 'Connection', ...PEER_STATES[event.state] };
  if (event.kind === 'stream') {
    const [name, tone] = STREAM_CHANGES[event.change] ?? [event.change, 'plain'];
    return { what: 'Stream', name, tone };
  }
  const { method: what, status, millis } = event;
  if (status !== null) return { what, name: String(status), tone: status < 400 ? 'good' : 'bad' };
  return millis === null ? { what, name: 'Sent', tone: 'busy' } : { what, name: 'No reply', tone: 'bad' };
}

export function WireLog(): ReactNode {
  const [filter, setFilter] = useState<keyof typeof FILTERS>('Everything');
  const choices = (
    <div className="segments" role="group" aria-label="Show">
      {(Object.keys(FILTERS) as (typeof filter)[]).map((name) => (
        <button key={name} aria-pressed={name === filter} onClick={() => setFilter(name)}>
          {name}
        </button>
      ))}
    </div>
  );
  return (
    <Page
      title="Wire log"
      about="This hub’s requests to agents elsewhere. No body or credential is kept."
      actions={choices}
    >
      <Loaded entry={useCacheEntry({ kind: 'timeline' })}>
        {(all) => {
          const shown = all.filter(({ event }) => FILTERS[filter](event));
          if (shown.length === 0) {
            return (
              <Empty icon={Activity} title="Nothing on the wire">
                Requests, retries and dropped streams appear here. Agents inside the hub make none.
              </Empty>
            );
          }
          return (
            <div className="card scroll">
              <table className="wire" aria-label="Wire log">
                <thead>
                  <tr>
                    <th>Time</th>
                    <th>Agent</th>
                    <th>Event</th>
                    <th>Result</th>
                    <th className="detail">Agent’s task</th>
                    <th className="detail number">Sent</th>
                    <th className="detail number">Took</th>
                  </tr>
                </thead>
                <tbody>
                  {shown.map((entry) => (
                    <Line key={entry.id} entry={entry} />
                  ))}
                </tbody>
              </table>
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}

const Line = memo(function Line({ entry: { at, agent, upstreamTaskId, event } }: { entry: TimelineEntry }): ReactNode {
  const [{ what, name, tone }, request] = [describe(event), event.kind === 'wire' ? event : undefined];
  return (
    <tr>
      <td className="mono about">{clock(at)}</td>
      <td>
        <Avatar name={agent} size="small" /> <span className="agent-name">{agent}</span>
      </td>
      <td className={request && 'mono'}>{what}</td>
      <td>
        <span className="badge" data-tone={tone}>
          {name}
        </span>
      </td>
      <td className="detail mono about" title={upstreamTaskId ?? undefined}>
        {upstreamTaskId && `…${upstreamTaskId.slice(-8)}`}
      </td>
      <td className="detail number about">{request?.bytes ? bytes(request.bytes) : ''}</td>
      <td className="detail number about">{request && request.millis !== null && duration(request.millis)}</td>
    </tr>
  );
});
