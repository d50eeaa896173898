import { useAgents, useCacheEntry, useConnection, useSession, useSource } from '@a2ax/client/react';
import {
  Activity,
  Bot,
  Inbox,
  LayoutList,
  LogOut,
  MessagesSquare,
  Plus,
  ScrollText,
  Contrast,
  WifiOff,
} from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import { flushSync } from 'react-dom';
import { sentence } from './format';
import { go, useRoute } from './route';
import { SEARCH_FIELD } from './search/bar';
import { signOut } from './session';
import { PeerBadge } from './states';
import { Stored } from './stored';
import { Avatar } from './ui';

export const theme = new Stored('theme');

const SECTIONS = [
  { path: 'tasks', name: 'Tasks', Icon: LayoutList },
  { path: 'conversations', name: 'Conversations', Icon: MessagesSquare },
  { path: 'approvals', name: 'Approvals', Icon: Inbox },
  { path: 'agents', name: 'Agents', Icon: Bot },
  { path: 'audit', name: 'Audit', Icon: ScrollText, forOperators: true },
  { path: 'wire', name: 'Wire log', Icon: Activity, forOperators: true },
];

const SHORTCUTS = new Map([
  ['n', () => go('#/new')],
  ['/', startSearch],
]);

function startSearch(): void {
  const focus = (): void => document.querySelector<HTMLInputElement>(`#${SEARCH_FIELD}`)?.select();
  if (document.getElementById(SEARCH_FIELD)) return focus();
  go('#/tasks');
  // Tells the routes at once, so that the field is there for the next key.
  flushSync(() => dispatchEvent(new Event('hashchange')));
  focus();
}

export function Shell({ children }: { children: ReactNode }): ReactNode {
  // A view may hold what it has shown, such as a card that was decided, so none is left up.
  const status = useConnection().error?.status;
  const isShutOut = status === 401 || status === 403;
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const { key, target, ctrlKey, metaKey, altKey } = event;
      const isTyping = target instanceof Element && target.matches('input, textarea, select');
      const shortcut = SHORTCUTS.get(key);
      if (!shortcut || isTyping || ctrlKey || metaKey || altKey) return;
      event.preventDefault();
      shortcut();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
  return (
    <div className="shell">
      <button className="skip button" onClick={() => document.querySelector('h1')?.focus()}>
        Skip to the content
      </button>
      <Sidebar />
      <main>
        <Outage />
        {!isShutOut && children}
      </main>
    </div>
  );
}

function Sidebar(): ReactNode {
  const [session, agents, { data: approvals }] = [useSession(), useAgents(), useCacheEntry({ kind: 'approvals' })];
  const [current = 'tasks'] = useRoute().path;
  return (
    <header className="sidebar">
      <div className="brand">
        <img src="icon.svg" alt="" />
        <b>a2ax</b>
        <Liveness />
      </div>
      <a className="button primary compose" href="#/new" aria-label="New task" aria-keyshortcuts="n">
        <Plus />
        <span>New task</span>
        <kbd>N</kbd>
      </a>
      <nav className="sections" aria-label="Sections">
        {SECTIONS.filter(({ forOperators }) => !forOperators || session?.operator).map(({ path, name, Icon }) => (
          <a key={path} href={`#/${path}`} aria-current={path === current ? 'page' : undefined}>
            <Icon />
            {name}
            {path === 'approvals' && !!approvals?.pending.length && (
              <span className="count">{`${approvals.pending.length}${approvals.more ? '+' : ''}`}</span>
            )}
          </a>
        ))}
      </nav>
      <nav className="peers" aria-label="Agents">
        <h2 className="label">Connections</h2>
        {agents?.map(({ id, status }) => (
          <a key={id} href={`#/agents/${id}`}>
            <Avatar name={id} size="small" />
            <span className="clip">{id}</span>
            <PeerBadge state={status.state} dotOnly />
          </a>
        ))}
      </nav>
      <div className="account">
        <div className="clip">
          <b>{session?.caller}</b>
          <small>{session && (session.operator ? 'Operator' : 'Caller')}</small>
        </div>
        <button className="button quiet square" aria-label="Switch theme" title="Switch theme" onClick={switchTheme}>
          <Contrast />
        </button>
        <button className="button quiet square" aria-label="Sign out" title="Sign out" onClick={signOut}>
          <LogOut />
        </button>
      </div>
    </header>
  );
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (theme.get() ?? system) === 'dark' ? 'light' : 'dark';
  theme.set(next === system ? null : next);
}

function Liveness(): ReactNode {
  const { state, error } = useConnection();
  const [tone, words] = state === 'live' ? ['good', 'Live'] : error ? ['bad', 'Offline'] : ['plain', 'Connecting'];
  return (
    <span className="dot" data-tone={tone} role="status">
      {words}
    </span>
  );
}

function Outage(): ReactNode {
  const [hub, { state, error }] = [useSource(), useConnection()];
  if (!error) return null;
  const isRefused = state === 'refused';
  return (
    <div className="outage" data-tone={isRefused ? 'bad' : 'wait'} role="alert">
      <WifiOff />
      <p>
        <b>{isRefused ? 'The hub turned this page away.' : 'The hub is out of reach.'}</b>{' '}
        {isRefused ? sentence(error.message) : 'This is the last known state. Reconnecting…'}
      </p>
      <button className="button" onClick={isRefused ? signOut : hub.reconnect}>
        {isRefused ? 'Sign in again' : 'Try now'}
      </button>
    </div>
  );
}
