import { useCacheEntry } from '@a2ax/client/react';
import { type ReactNode, useState } from 'react';
import { Composer } from '../composer';
import { PeerBadge } from '../states';
import { Avatar, Loaded, Page } from '../ui';
import { NoAgents } from './agents';

export function NewTask(): ReactNode {
  const [chosen, choose] = useState<string>();
  return (
    <Page title="New task" about="Pick an agent, and send it text, files or data.">
      <Loaded entry={useCacheEntry({ kind: 'agents' })}>
        {(agents) => {
          const agent = agents.find(({ id }) => id === chosen) ?? agents[0];
          if (!agent) return <NoAgents />;
          return (
            <>
              <div className="choices" role="radiogroup" aria-label="Agent">
                {agents.map(({ id, card, status }) => (
                  <label key={id} className="card" title={id}>
                    <input
                      type="radio"
                      name="agent"
                      aria-label={id}
                      checked={id === agent.id}
                      onChange={() => choose(id)}
                    />
                    <Avatar name={id} />
                    <b className="clip">{id}</b>
                    <PeerBadge state={status.state} dotOnly />
                    <small>{card.description}</small>
                  </label>
                ))}
              </div>
              <Composer agent={agent} autoFocus />
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
