import type { CacheEntry } from '@a2ax/client';
import { useAgents } from '@a2ax/client/react';
import {
  ArrowLeft,
  ChevronLeft,
  ChevronRight,
  CircleAlert,
  Lock,
  type LucideIcon,
  SearchX,
  TriangleAlert,
} from 'lucide-react';
import {
  type CSSProperties,
  type ReactNode,
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
  useSyncExternalStore,
} from 'react';
import { sentence, when } from './format';
import { type List, useWayBack } from './route';

interface PageProps {
  title: string;
  about?: ReactNode;
  lead?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, about, lead, actions, children }: PageProps): ReactNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    if (!document.activeElement?.closest('main')) heading.current?.focus();
  }, []);
  useEffect(() => {
    document.title = `${title} · a2ax`;
  }, [title]);
  return (
    <div className="page">
      <header>
        {lead}
        <div className="heading">
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {about && <div className="about">{about}</div>}
        </div>
        {actions && <div className="actions">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

/** Leads back to a list as it was left. */
export function Back({ list }: { list: List }): ReactNode {
  return (
    <a className="button square back" href={useWayBack(list)} aria-label={`All ${list}`}>
      <ArrowLeft />
    </a>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <div className="card empty">
      <Icon />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="card loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
      <i />
    </div>
  );
}

const PROBLEMS: Record<string, [LucideIcon, string]> = {
  TASK_NOT_FOUND: [SearchX, 'It may have been removed, or be someone else’s.'],
  INVALID_PARAMS: [TriangleAlert, 'Change what you asked for, or check the address.'],
  PERMISSION_DENIED: [Lock, 'Sign in as an operator to see it.'],
};

/** Shows an entry's data, or that it is loading, or why there is none. */
export function Loaded<T>({ entry, children }: { entry: CacheEntry<T>; children(data: T): ReactNode }): ReactNode {
  const { data, error } = entry;
  if (data !== undefined) {
    return (
      <>
        <Failure error={error} />
        {children(data)}
      </>
    );
  }
  if (!error) return <Loading />;
  const [icon, hint] = PROBLEMS[error.reason] ?? [TriangleAlert, 'It will appear here once the hub can read it.'];
  return (
    <Empty icon={icon} title={sentence(error.message).slice(0, -1)}>
      {hint}
    </Empty>
  );
}

export function Failure({ error }: { error: { message: string } | undefined }): ReactNode {
  if (!error) return null;
  return (
    <p className="failure" data-tone="bad" role="alert">
      <CircleAlert />
      {sentence(error.message)}
    </p>
  );
}

const HUES = [160, 240, 295, 55, 350, 200, 110, 20];

/** Coloured by its place among the agents, so that neighbours never look alike. */
export function Avatar({ name, size }: { name: string; size?: 'small' | 'large' }): ReactNode {
  const place = useAgents()?.findIndex(({ id }) => id === name) ?? -1;
  const hue = HUES[place % HUES.length] ?? 270;
  return (
    <span className="avatar" data-size={size} style={{ '--hue': hue } as CSSProperties} aria-hidden>
      {name.slice(0, size === 'small' ? 1 : 2)}
    </span>
  );
}

/** Links to the first page and the next. */
export function Pager({ first, next, children }: { first?: string; next?: string; children?: ReactNode }): ReactNode {
  if (!first && !next) return null;
  return (
    <nav className="pager" aria-label="Pages">
      <span>{children}</span>
      <a className="button" href={first} aria-disabled={!first}>
        <ChevronLeft /> Newest
      </a>
      <a className="button" href={next} aria-disabled={!next} onClick={() => next && scrollTo(0, 0)}>
        Older <ChevronRight />
      </a>
    </nav>
  );
}

const ticking = new EventTarget();
let lastTick = Date.now();
setInterval(() => {
  lastTick = Date.now();
  ticking.dispatchEvent(new Event('tick'));
}, 1000);

function onTick(changed: () => void): () => void {
  ticking.addEventListener('tick', changed);
  return () => ticking.removeEventListener('tick', changed);
}

/** The time, to the second. It draws its component anew each second, but only while `isTicking`. */
export function useNow(isTicking: boolean): number {
  return useSyncExternalStore(onTick, () => (isTicking ? lastTick : 0));
}

export function When({ at }: { at: string | null }): ReactNode {
  const words = useSyncExternalStore(onTick, () => at && when(at, Date.now()));
  if (!at) return null;
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {words}
    </time>
  );
}

/** The value, or the last one there was while another loads. */
export function useLast<T>(value: T | undefined): T | undefined {
  const [last, setLast] = useState(value);
  if (value !== undefined && value !== last) setLast(value);
  return value ?? last;
}

export interface Action {
  busy: boolean;
  error?: Error;
  run(action: () => Promise<unknown>): void;
}

/** The state of a button that asks something of the hub. */
export function useAction(): Action {
  const [state, set] = useState<Omit<Action, 'run'>>({ busy: false });
  const run = (action: () => Promise<unknown>): void => {
    if (state.busy) return;
    set({ busy: true });
    action().then(
      () => set({ busy: false }),
      (error: Error) => set({ busy: false, error }),
    );
  };
  return { ...state, run };
}
