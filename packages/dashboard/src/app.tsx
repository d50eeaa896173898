import { HubProvider } from '@a2ax/client/react';
import { Component, type ReactNode, useEffect, useLayoutEffect, useMemo, useState } from 'react';
import { Compass, TriangleAlert } from 'lucide-react';
import { conversationLink, useHash, useRoute } from './route';
import { credential, finishSignOn, hubFor, linkToken, signIn } from './session';
import { Shell, theme } from './shell';
import { isBackFromIssuer } from './sso/redirect';
import { useStored } from './stored';
import { Empty, Page } from './ui';
import { AgentPage, Agents } from './views/agents';
import { ApprovalPage, Approvals } from './views/approvals';
import { Audit } from './views/audit';
import { Board } from './views/board';
import { Conversations } from './views/conversations';
import { NewTask } from './views/new-task';
import { SignIn } from './views/sign-in';
import { TaskPage } from './views/task';
import { ThreadPage } from './views/thread';
import { WireLog } from './views/wire-log';

export function App(): ReactNode {
  const [headers, chosenTheme, token] = [useStored(credential), useStored(theme), linkToken(useHash())];
  const [linkError, setLinkError] = useState<Error>();
  const [isSigningOn, setSigningOn] = useState(isBackFromIssuer);
  const hub = useMemo(() => headers && hubFor(headers), [headers]);

  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = chosenTheme ?? '';
  }, [chosenTheme]);
  useEffect(() => {
    if (token === null) return;
    void signIn(token)
      .catch(setLinkError)
      .finally(() => location.replace('#/'));
  }, [token]);
  useEffect(() => {
    if (!isSigningOn) return;
    void finishSignOn()
      .catch(setLinkError)
      .finally(() => setSigningOn(false));
  }, [isSigningOn]);

  if (token !== null || isSigningOn) return null;
  if (!hub) return <SignIn linkError={linkError} />;
  return (
    // The key leaves nothing of one user's on the page when another signs in from a second tab.
    <HubProvider key={headers} hub={hub}>
      <Shell>
        <Routes />
      </Shell>
    </HubProvider>
  );
}

function Routes(): ReactNode {
  const { path, query } = useRoute();
  return <Boundary key={path.join('/')}>{view(path, query)}</Boundary>;
}

function view([section = 'tasks', name, taskId]: string[], query: URLSearchParams): ReactNode {
  if (section === 'tasks' && name && taskId) return <TaskPage agent={name} taskId={taskId} />;
  if (section === 'tasks') return name ? <TaskPage taskId={name} /> : <Board />;
  if (section === 'conversations') return name ? thread(name, query) : <Conversations />;
  if (section === 'agents') return name ? <AgentPage name={name} /> : <Agents />;
  if (section === 'new') return <NewTask />;
  if (section === 'approvals') return name ? <ApprovalPage id={name} /> : <Approvals />;
  if (section === 'audit') return <Audit />;
  if (section === 'wire') return <WireLog />;
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="There is no such page">
        <a href="#/">Go to the tasks</a>
      </Empty>
    </Page>
  );
}

function thread(agent: string, query: URLSearchParams): ReactNode {
  const { context = '', caller, tenant, turn } = Object.fromEntries(query) as Partial<Record<string, string>>;
  const conversation = { agent, contextId: context, caller, tenant };
  return <ThreadPage key={conversationLink(conversation)} conversation={conversation} turnId={turn} />;
}

/** Keeps a fault in one view from taking the navigation with it. */
class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <Page title="Error">
        <Empty icon={TriangleAlert} title="This page cannot be shown">
          {error.message}
        </Empty>
      </Page>
    );
  }
}
