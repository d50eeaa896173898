import type { Agent } from '@a2ax/client';
import { useCacheEntry, useHub, useTaskBoard } from '@a2ax/client/react';
import { Bot } from 'lucide-react';
import type { ReactNode } from 'react';
import { Composer } from '../composer';
import { Connect } from '../connect/connect';
import { Outside } from '../content/markdown';
import { Figures } from '../figures/figures';
import { link } from '../route';
import { PeerBadge } from '../states';
import { When, Avatar, Empty, Failure, Loaded, Page } from '../ui';
import { TaskList } from './board';

export function Agents(): ReactNode {
  return (
    <Page title="Agents" about="Each one has an address on this hub that any A2A client can call.">
      <Loaded entry={useCacheEntry({ kind: 'agents' })}>
        {(agents) =>
          agents.length === 0 ? (
            <NoAgents />
          ) : (
            <div className="agents">
              {agents.map(({ id, card, status }) => (
                <a key={id} className="card agent" href={`#/agents/${id}`}>
                  <header>
                    <Avatar name={id} size="large" />
                    <div className="clip">
                      <h2 className="clip">{card.name}</h2>
                      <small className="mono">/agents/{id}</small>
                    </div>
                    <PeerBadge state={status.state} />
                  </header>
                  <p>{card.description}</p>
                  <Tags names={card.skills.slice(0, 6).map(({ id, name }) => name || id)} />
                </a>
              ))}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

export function NoAgents(): ReactNode {
  return (
    <Empty icon={Bot} title="No agents for you here">
      The hub’s operator decides which ones a caller may use.
    </Empty>
  );
}

export function AgentPage({ name }: { name: string }): ReactNode {
  const entry = useCacheEntry({ kind: 'agents' });
  const agent = entry.data?.find(({ id }) => id === name);
  return (
    <Page title={agent?.card.name ?? name} lead={<Avatar name={name} size="large" />} about={agent?.card.description}>
      <Loaded entry={entry}>
        {() =>
          agent ? (
            <>
              <Failure error={agent.status.lastError ? { message: agent.status.lastError } : undefined} />
              <Figures agent={agent.id} />
              <h2 className="subhead">Send it a task</h2>
              <AgentDetails agent={agent} />
            </>
          ) : (
            <Empty icon={Bot} title="No such agent">
              <a href="#/agents">See the agents</a>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function AgentDetails({ agent }: { agent: Agent }): ReactNode {
  const { id, card, status, upstream } = agent;
  const [hub, recent] = [useHub(), useTaskBoard({ agent: id, limit: 5 }).data];
  const facts: [string, ReactNode][] = [
    ['Runs', upstream ? 'Elsewhere; the hub forwards to it' : 'Inside the hub'],
    ['Version', card.version],
    ['Provider', card.provider],
    ['Takes', card.defaultInputModes.join(', ')],
    ['Gives', card.defaultOutputModes.join(', ')],
    ['Docs', card.documentationUrl && <Outside url={card.documentationUrl}>{card.documentationUrl}</Outside>],
  ];
  return (
    <div className="columns">
      <div className="stack">
        <Composer agent={agent} place={`#/agents/${id}`} />
        {card.skills.length > 0 && (
          <>
            <h2 className="subhead">Skills</h2>
            <ul className="card rows">
              {card.skills.map((skill, index) => (
                <li key={index} className="skill">
                  <h3>
                    {skill.name} <small className="mono">{skill.id}</small>
                  </h3>
                  <p>{skill.description}</p>
                  <Tags names={skill.tags} />
                </li>
              ))}
            </ul>
          </>
        )}
        <Connect agent={id} />
        {!!recent?.tasks.length && (
          <>
            <h2 className="subhead">
              Recent tasks <a href={link('tasks', { agent: id })}>See all</a>
            </h2>
            <TaskList tasks={recent.tasks} />
          </>
        )}
      </div>
      <aside>
        <dl className="card facts">
          <dt>Connection</dt>
          <dd className="spread">
            <PeerBadge state={status.state} /> <When at={status.since} />
          </dd>
          <dt>Address</dt>
          <dd className="mono id">
            {hub.url}
            <wbr />
            agents/{id}
          </dd>
          {facts.flatMap(([name, value]) =>
            value ? [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{value}</dd>] : [],
          )}
          <dt>Card</dt>
          <dd>
            <Outside url={`${hub.url}agents/${id}/.well-known/agent-card.json`}>agent-card.json</Outside>
          </dd>
        </dl>
      </aside>
    </div>
  );
}

function Tags({ names }: { names: string[] }): ReactNode {
  return (
    <div className="chips">
      {names.map((name, index) => (
        <span key={index} className="tag clip">
          {name}
        </span>
      ))}
    </div>
  );
}
