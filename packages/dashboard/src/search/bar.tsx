// The search field and the filters above a list.

import { useAgents, useSession } from '@a2ax/client/react';
import { Search, UserRound, X } from 'lucide-react';
import { type ComponentProps, type ReactNode, useRef, useState } from 'react';
import { go, link, useHash } from '../route';
import { type Filters, useFilters } from './filters';
import { fieldValue, instant, namedPeriods, nameOf } from './period';

export const SEARCH_FIELD = 'search';
const OTHER_PERIOD = 'Between…';

/** `list` is the path of the page, and `callers` are offered to an operator. Each change leads to the first page. */
export function SearchBar({ list, callers }: { list: string; callers: string[] }): ReactNode {
  const { filters, isFiltered } = useFilters();
  const agents = useAgents()?.map(({ id }) => id) ?? [];
  const session = useSession();
  const form = useRef<HTMLFormElement>(null);
  const [wantsRange, setWantsRange] = useState(false);
  const periods = namedPeriods(new Date());
  const period = (!wantsRange && nameOf(filters, new Date())) || OTHER_PERIOD;

  /** What has been typed counts too, whichever control was used. */
  function apply(change: Filters = {}): void {
    const fields = new FormData(form.current ?? undefined);
    const typed: Filters = {};
    for (const name of ['q', 'caller'] as const) typed[name] = fields.get(name)?.toString().trim();
    for (const name of ['since', 'until'] as const) {
      const value = fields.get(name)?.toString();
      if (value !== undefined && value !== fieldValue(filters[name])) typed[name] = instant(value);
    }
    go(link(list, { ...filters, ...typed, ...change }));
  }

  function choosePeriod(name: string): void {
    const chosen = periods.get(name);
    setWantsRange(!chosen);
    if (chosen) apply({ since: chosen.since, until: chosen.until });
  }

  return (
    <form
      ref={form}
      className="search"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        apply();
      }}
    >
      <div className="with-icon words">
        <button aria-label="Find">
          <Search />
        </button>
        <Field
          id={SEARCH_FIELD}
          name="q"
          type="search"
          aria-label="Search"
          aria-keyshortcuts="/"
          placeholder="Search words, or paste an id"
          value={filters.q}
          onTyped={(text) => text === '' && apply()}
        />
        <kbd aria-hidden>/</kbd>
      </div>
      {session?.operator && (
        <div className="with-icon caller">
          <UserRound />
          <Field
            name="caller"
            aria-label="Caller"
            placeholder="Caller"
            list="callers"
            enterKeyHint="search"
            value={filters.caller}
            onTyped={(text, wasPicked) => (text === '' || wasPicked) && apply()}
          />
          <datalist id="callers">
            {[...new Set([session.caller, ...callers])].map((caller) => (
              <option key={caller} value={caller} />
            ))}
          </datalist>
        </div>
      )}
      <select
        className="button"
        aria-label="Agent"
        value={filters.agent ?? ''}
        onChange={({ target }) => apply({ agent: target.value })}
      >
        <option value="">All agents</option>
        {[...new Set([...agents, filters.agent])].filter(Boolean).map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <select className="button" aria-label="Time" value={period} onChange={({ target }) => choosePeriod(target.value)}>
        {[...periods.keys(), OTHER_PERIOD].map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {isFiltered && (
        <a className="button quiet clear" href={link(list, {})} onClick={() => setWantsRange(false)}>
          <X /> Clear
        </a>
      )}
      {period === OTHER_PERIOD && (
        <div className="range">
          <label>
            <span className="label">From</span>
            <Field name="since" type="datetime-local" value={fieldValue(filters.since)} />
          </label>
          <label>
            <span className="label">Until</span>
            <Field name="until" type="datetime-local" value={fieldValue(filters.until)} />
          </label>
          <button className="button">Apply</button>
        </div>
      )}
    </form>
  );
}

interface FieldProps extends ComponentProps<'input'> {
  /** What the address says. */
  value: string | undefined;
  /** `wasPicked` is true for a choice from the field's list. */
  onTyped?(text: string, wasPicked: boolean): void;
}

/** It keeps what is typed until the address changes, as with Back. */
function Field({ value = '', onTyped, ...props }: FieldProps): ReactNode {
  const [typed, setTyped] = useState(value);
  const address = useHash();
  const [followed, setFollowed] = useState(address);
  if (address !== followed) {
    setFollowed(address);
    setTyped(value);
  }
  return (
    <input
      {...props}
      className="field"
      autoComplete="off"
      autoCapitalize="off"
      spellCheck={false}
      value={typed}
      onChange={({ target, nativeEvent }) => {
        setTyped(target.value);
        const wasPicked = !(nativeEvent instanceof InputEvent) || nativeEvent.inputType === 'insertReplacementText';
        onTyped?.(target.value, wasPicked);
      }}
    />
  );
}
