import { useAgentCard, usePeerStatus, useSource } from '@a2ax/client/react';
import { Contrast, LayoutList, Play, ScrollText } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { go, useRoute } from '../src/route';
import { switchTheme } from '../src/shell';
import { PeerBadge } from '../src/states';
import { Avatar, Failure } from '../src/ui';
import { EXAMPLES } from './agents';

type AgentName = keyof typeof EXAMPLES;
const AGENTS = Object.keys(EXAMPLES) as AgentName[];

const SECTIONS = [
  { path: 'tasks', name: 'Tasks', Icon: LayoutList },
  { path: 'audit', name: 'Audit', Icon: ScrollText },
];

export function Sidebar(): ReactNode {
  const source = useSource();
  const [current = 'tasks'] = useRoute().path;
  const [error, setError] = useState<Error>();
  function run(agents: AgentName[]): void {
    setError(undefined);
    go('#/tasks');
    for (const agent of agents) source.send(agent, EXAMPLES[agent]).catch(setError);
  }
  return (
    <header className="sidebar">
      <div className="brand">
        <img src="icon.svg" alt="" />
        <b>a2ax</b>
        <small>demo</small>
      </div>
      <button className="button primary compose" aria-label="Run all four" onClick={() => run(AGENTS)}>
        <Play />
        <span>Run all four</span>
      </button>
      <nav className="sections" aria-label="Sections">
        {SECTIONS.map(({ path, name, Icon }) => (
          <a key={path} href={`#/${path}`} aria-current={path === current ? 'page' : undefined}>
            <Icon />
            {name}
          </a>
        ))}
      </nav>
      <section className="peers" aria-label="Agents">
        <h2 className="label">Press an agent to run it</h2>
        {AGENTS.map((agent) => (
          <Launcher key={agent} agent={agent} run={() => run([agent])} />
        ))}
        <Failure error={error} />
      </section>
      <div className="account">
        <div>
          <small>The agents are mocks in this page. A reload starts afresh.</small>
        </div>
        <button className="button quiet square" aria-label="Switch theme" title="Switch theme" onClick={switchTheme}>
          <Contrast />
        </button>
      </div>
    </header>
  );
}

function Launcher({ agent, run }: { agent: AgentName; run(): void }): ReactNode {
  const card = useAgentCard(agent);
  const status = usePeerStatus(agent);
  return (
    <button className="launcher" aria-label={`Run ${agent}`} onClick={run}>
      <Avatar name={agent} size="small" />
      <b>{agent}</b>
      <PeerBadge state={status?.state ?? 'idle'} dotOnly />
      <small>{card?.description}</small>
    </button>
  );
}
