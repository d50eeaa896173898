import { type CSSProperties, type ReactNode, useEffect, useReducer, useState } from 'react';
import type { TimelineEvent } from '../wire.js';
import { useCacheEntry, useConnection, useSource } from './context.js';
import { useAgents, usePendingInput } from './hooks.js';

// Inline, so that it needs no stylesheet and takes none of the page's.
const styles = {
  panel: {
    position: 'fixed',
    right: 12,
    bottom: 12,
    zIndex: 2147483000,
    maxWidth: 'calc(100vw - 24px)',
    borderRadius: 10,
    border: '1px solid #33363f',
    background: '#15161b',
    color: '#e4e5ea',
    font: '12px/1.6 ui-monospace, monospace',
    boxShadow: '0 8px 30px #0005',
    textAlign: 'left',
  },
  body: { width: 520, maxWidth: '100%', height: 280, overflow: 'auto', boxSizing: 'border-box', padding: '4px 12px' },
  button: { padding: '6px 12px', border: 0, background: 'none', color: 'inherit', font: 'inherit', cursor: 'pointer' },
  row: { display: 'flex', gap: 10, alignItems: 'baseline', padding: '3px 0', borderTop: '1px solid #26282f' },
  rest: { flex: 1, minWidth: 0, color: '#a3a7b5', overflowWrap: 'anywhere' },
} satisfies Record<string, CSSProperties>;

const TABS = { Peers, Cache, Approvals, Timeline };

/** A panel in the page's corner. While it is closed it watches nothing. */
export function HubDevtools({ initiallyOpen = false }: { initiallyOpen?: boolean }): ReactNode {
  const [open, setOpen] = useState(initiallyOpen);
  const [tab, setTab] = useState<keyof typeof TABS>('Peers');
  const { state, error } = useConnection();
  const Shown = TABS[tab];
  return (
    <aside aria-label="a2ax devtools" style={styles.panel}>
      <button
        type="button"
        style={styles.button}
        aria-expanded={open}
        title={error?.message}
        onClick={() => setOpen(!open)}
      >
        <span style={{ color: state === 'live' ? '#4ade80' : '#fbbf24' }}>●</span> a2ax: {state}
      </button>
      {open && (
        <>
          {(Object.keys(TABS) as (typeof tab)[]).map((name) => (
            <Choice key={name} name={name} chosen={tab} choose={setTab} />
          ))}
          <div style={styles.body}>
            <Shown />
          </div>
        </>
      )}
    </aside>
  );
}

function Choice<T extends string>({
  name,
  chosen,
  choose,
}: {
  name: T;
  chosen: T;
  choose(name: NoInfer<T>): void;
}): ReactNode {
  const style = { ...styles.button, color: name === chosen ? '#a5b4fc' : '#a3a7b5' };
  return (
    <button type="button" style={style} aria-pressed={name === chosen} onClick={() => choose(name)}>
      {name}
    </button>
  );
}

function Row({ name, children }: { name: string; children: ReactNode }): ReactNode {
  return (
    <div style={styles.row}>
      {name}
      <span style={styles.rest}>{children}</span>
    </div>
  );
}

function Peers(): ReactNode {
  return useAgents()?.map(({ id, status }) => (
    <Row key={id} name={id}>
      {status.state} {status.lastError}
    </Row>
  ));
}

/** It looks now and then, since watching an entry would keep it on the feed. */
function Cache(): ReactNode {
  const source = useSource();
  const [, look] = useReducer((times: number) => times + 1, 0);
  useEffect(() => {
    const timer = setInterval(look, 1000);
    return () => clearInterval(timer);
  }, []);
  return source.topics().map((topic) => {
    const [{ data, error, stale }, name] = [source.read(topic), JSON.stringify(topic)];
    return (
      <details key={name}>
        <summary>
          {name} {error?.message ?? (stale ? 'stale' : 'live')}
        </summary>
        <pre style={styles.rest}>{JSON.stringify(data, null, 2)?.slice(0, 20_000)}</pre>
      </details>
    );
  });
}

function Approvals(): ReactNode {
  const { pending } = usePendingInput();
  if (pending.length === 0) return 'Nothing is waiting.';
  return pending.map(({ id, agent, need, question }) => (
    <Row key={id} name={agent}>
      {need}: {question}
    </Row>
  ));
}

function Timeline(): ReactNode {
  const { data, error } = useCacheEntry({ kind: 'timeline' });
  const [kind, setKind] = useState<TimelineEvent['kind'] | 'all'>('all');
  const shown = data?.filter(({ event }) => kind === 'all' || event.kind === kind);
  return (
    <>
      {error?.message ??
        (['all', 'wire', 'stream', 'status'] as const).map((name) => (
          <Choice key={name} name={name} chosen={kind} choose={setKind} />
        ))}
      {shown?.map(({ id, at, agent, event }) => (
        <Row key={id} name={`${new Date(at).toLocaleTimeString()} ${agent}`}>
          {event.kind === 'wire' && `${event.method} ${event.status ?? (event.millis === null ? '…' : 'failed')}`}
          {event.kind === 'stream' && `stream ${event.change}`}
          {event.kind === 'status' && event.state}
        </Row>
      ))}
    </>
  );
}
