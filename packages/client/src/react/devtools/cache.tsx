// The devtools' view of a fleet's cards, tasks and artifacts, or of the topics that a page has from a hub.

import { type ReactNode, useCallback, useState } from 'react';
import type { Fleet } from '../../fleet/fleet.js';
import type { Source } from '../../source.js';
import { useFleet, useSource } from '../context.js';
import { COLORS, styles, useGlance } from './rows.js';

const ENTRIES_SHOWN = 200;
const CHARACTERS_SHOWN = 20_000;

interface Entry {
  name: string;
  facts: string;
  content(): unknown;
  invalidate?(): void;
}

export function Cache(): ReactNode {
  const source = useSource();
  const fleet = useFleet();
  const entries = useGlance(useCallback(() => (fleet ? fleetEntries(fleet) : topicEntries(source)), [fleet, source]));
  if (!entries) return null;
  if (entries.length === 0) return 'The cache is empty.';
  // By name, so that a row stays in its place while it changes.
  const shown = entries.slice(0, ENTRIES_SHOWN).sort((a, b) => a.name.localeCompare(b.name));
  return (
    <>
      {shown.map((entry) => (
        <Details key={entry.name} entry={entry} />
      ))}
      {entries.length > ENTRIES_SHOWN && `and ${entries.length - ENTRIES_SHOWN} more`}
    </>
  );
}

function fleetEntries(fleet: Fleet): Entry[] {
  const newestFirst = fleet.cache.entries().sort((a, b) => a.ageMs - b.ageMs);
  return newestFirst.map(({ key, bytes, ageMs, stale, evicted }) => {
    const { kind, agent, ...ids } = key;
    const state = stale ? 'stale' : 'fresh';
    return {
      name: [kind, agent, ...Object.values(ids)].join(' '),
      facts: evicted ? 'evicted' : `${state}, ${bytes} B, ${Math.round(ageMs / 1000)} s old`,
      content: () => fleet.cache.get(key),
      invalidate: () => fleet.cache.invalidate(key),
    };
  });
}

function topicEntries(source: Source): Entry[] {
  return source.topics().map((topic) => {
    const { data, error, stale } = source.read(topic);
    return { name: JSON.stringify(topic), facts: error?.message ?? (stale ? 'stale' : 'live'), content: () => data };
  });
}

/** An entry may be large, so its content is read only while it is open. */
function Details({ entry: { name, facts, content, invalidate } }: { entry: Entry }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <details style={{ ...styles.row, display: 'block' }} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary style={{ cursor: 'pointer', overflowWrap: 'anywhere' }}>
        {name} <span style={styles.rest}>{facts}</span>
      </summary>
      {open && invalidate && (
        <button type="button" style={{ ...styles.button, color: COLORS.chosen }} onClick={invalidate}>
          Invalidate
        </button>
      )}
      {open && (
        <pre style={{ ...styles.rest, margin: 0, font: 'inherit', whiteSpace: 'pre-wrap' }}>
          {JSON.stringify(content(), null, 2)?.slice(0, CHARACTERS_SHOWN)}
        </pre>
      )}
    </details>
  );
}
