// The pieces of the devtools. Their styles are inline, so that they need no stylesheet and take none of the page's.

import { type CSSProperties, type ReactNode, useEffect, useState } from 'react';

export const COLORS = { good: '#4ade80', wait: '#fbbf24', bad: '#fb7185', soft: '#a3a7b5', chosen: '#a5b4fc' };

export const styles = {
  button: { padding: '6px 10px', border: 0, background: 'none', color: 'inherit', font: 'inherit', cursor: 'pointer' },
  row: { display: 'flex', gap: 10, alignItems: 'baseline', padding: '3px 0', borderTop: '1px solid #26282f' },
  rest: { flex: 1, minWidth: 0, color: COLORS.soft, overflowWrap: 'anywhere' },
} satisfies Record<string, CSSProperties>;

const LOOK_EVERY_MS = 500;

interface ChoicesProps<T> {
  names: readonly T[];
  chosen: T;
  choose(name: NoInfer<T>): void;
}

export function Choices<T extends string>({ names, chosen, choose }: ChoicesProps<T>): ReactNode {
  return names.map((name) => (
    <button
      key={name}
      type="button"
      style={{ ...styles.button, color: name === chosen ? COLORS.chosen : COLORS.soft }}
      aria-pressed={name === chosen}
      onClick={() => choose(name)}
    >
      {name}
    </button>
  ));
}

export function Row({ name, children }: { name: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div style={styles.row}>
      <span>{name}</span>
      <span style={styles.rest}>{children}</span>
    </div>
  );
}

export function Dot({ color }: { color: keyof typeof COLORS }): ReactNode {
  return <span style={{ color: COLORS[color] }}>●</span>;
}

/** Looks now and then. Watching would keep entries alive, and cost a render for each event. */
export function useGlance<T>(look: () => T): T | undefined {
  const [seen, setSeen] = useState<T>();
  useEffect(() => {
    const glance = (): void => setSeen(look());
    const timers = [setTimeout(glance), setInterval(glance, LOOK_EVERY_MS)];
    return () => timers.forEach(clearInterval);
  }, [look]);
  return seen;
}
