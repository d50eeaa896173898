'use client';

import { type CSSProperties, type ReactNode, useState } from 'react';
import type { PeerState } from '../../wire.js';
import { useConnection } from '../context.js';
import { useAgents, usePendingInput } from '../hooks.js';
import { Cache } from './cache.js';
import { Choices, type COLORS, Dot, Row, styles } from './rows.js';
import { Timeline } from './timeline.js';

const PANEL: CSSProperties = {
  position: 'fixed',
  right: 12,
  bottom: 12,
  zIndex: 2147483000,
  maxWidth: 'calc(100vw - 24px)',
  borderRadius: 10,
  border: '1px solid #33363f',
  background: '#15161b',
  color: '#e4e5ea',
  colorScheme: 'dark',
  font: '12px/1.6 ui-monospace, monospace',
  boxShadow: '0 8px 30px #0005',
  textAlign: 'left',
};
const BODY: CSSProperties = {
  width: 640,
  maxWidth: '100%',
  height: 300,
  overflow: 'auto',
  boxSizing: 'border-box',
  padding: '0 10px 4px',
};

const TABS = { Peers, Cache, Approvals, Timeline };
type Tab = keyof typeof TABS;

const PEER_COLORS: Record<PeerState, keyof typeof COLORS> = {
  idle: 'soft',
  connecting: 'wait',
  ready: 'good',
  degraded: 'wait',
  closed: 'bad',
};

/** A panel in the page's corner. While it is closed it watches nothing. */
export function Devtools({ initiallyOpen = false }: { initiallyOpen?: boolean }): ReactNode {
  const [open, setOpen] = useState(initiallyOpen);
  const [tab, setTab] = useState<Tab>('Peers');
  const { state, error } = useConnection();
  const Shown = TABS[tab];
  return (
    <aside aria-label="a2ax devtools" style={PANEL}>
      <button
        type="button"
        style={styles.button}
        aria-expanded={open}
        title={error?.message}
        onClick={() => setOpen(!open)}
      >
        <Dot color={state === 'live' ? 'good' : 'wait'} /> a2ax: {state}
      </button>
      {open && (
        <>
          <Choices names={Object.keys(TABS) as Tab[]} chosen={tab} choose={setTab} />
          <div style={BODY}>
            {error && <Row name={<Dot color="bad" />}>{error.message}</Row>}
            <Shown />
          </div>
        </>
      )}
    </aside>
  );
}

function Peers(): ReactNode {
  return useAgents()?.map(({ id, status: { state, attempt, lastError } }) => (
    <Row key={id} name={id}>
      <Dot color={PEER_COLORS[state]} /> {state} {attempt > 0 && `after try ${attempt}`} {lastError}
    </Row>
  ));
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
