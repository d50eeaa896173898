// The dashboard's views over a fleet instead of a hub, as a page that needs no server.

import { Devtools, FleetProvider, useCacheEntry } from '@a2ax/client/react';
import { type ReactNode, useLayoutEffect } from 'react';
import { createRoot } from 'react-dom/client';
import { useRoute } from '../src/route';
import { theme } from '../src/shell';
import { useStored } from '../src/stored';
import { Loaded } from '../src/ui';
import { ApprovalPage, Cards } from '../src/views/approvals';
import { Audit } from '../src/views/audit';
import { createFleet } from './agents';
import { Board } from './board';
import { Sidebar } from './sidebar';
import { TaskPage } from './task';
import '../src/styles/index.css';
import './demo.css';

function View(): ReactNode {
  const [section, name, taskId] = useRoute().path;
  if (section === 'tasks' && name && taskId) return <TaskPage key={taskId} agent={name} taskId={taskId} />;
  if (section === 'approvals' && name) return <ApprovalPage id={name} />;
  if (section === 'audit') return <Audit />;
  return (
    <div className="beside">
      <Board />
      <Inbox />
    </div>
  );
}

function Inbox(): ReactNode {
  return (
    <section className="inbox stack" aria-label="Inbox">
      <header>
        <h2>Inbox</h2>
        <p className="about">What the agents ask of you.</p>
      </header>
      <Loaded entry={useCacheEntry({ kind: 'approvals' })}>{(inbox) => <Cards inbox={inbox} />}</Loaded>
    </section>
  );
}

function App(): ReactNode {
  const chosenTheme = useStored(theme);
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = chosenTheme ?? '';
  }, [chosenTheme]);
  return (
    <FleetProvider fleet={createFleet}>
      <div className="shell">
        <Sidebar />
        <main>
          <View />
        </main>
      </div>
      <Devtools />
    </FleetProvider>
  );
}

const app = document.getElementById('app');
if (app) createRoot(app).render(<App />);
