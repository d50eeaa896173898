import type { Agent } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import type { ReactNode } from 'react';
import { Composer } from '../composer';
import { useDraft } from '../drafts';
import { PeerBadge } from '../states';
import { Avatar, Failure, Loaded, Page } from '../ui';
import { NoAgents } from './agents';

const PLACE = '#/new';

export function NewTask(): ReactNode {
  return (
    <Page title="New task" about="Pick an agent, and send it text, files or data.">
      <Loaded entry={useCacheEntry({ kind: 'agents' })}>
        {(agents) => (agents.length > 0 ? <Form agents={agents} /> : <NoAgents />)}
      </Loaded>
    </Page>
  );
}

function Form({ agents }: { agents: Agent[] }): ReactNode {
  const [draft, store] = useDraft(PLACE);
  // No other agent takes the place of one that has gone.
  const agent = draft.agent ? agents.find(({ id }) => id === draft.agent) : agents[0];
  const gone = `this hub no longer has the agent ${draft.agent}. Your message is kept; pick another agent to send it`;
  return (
    <>
      <div className="choices" role="radiogroup" aria-label="Agent">
        {agents.map(({ id, card, status }) => (
          <label key={id} className="card" title={id}>
            <input
              type="radio"
              name="agent"
              aria-label={id}
              checked={id === agent?.id}
              onChange={() => store.edit({ agent: id, skillId: undefined })}
            />
            <Avatar name={id} />
            <b className="clip">{id}</b>
            <PeerBadge state={status.state} dotOnly />
            <small>{card.description}</small>
          </label>
        ))}
      </div>
      {agent ? <Composer agent={agent} place={PLACE} autoFocus /> : <Failure error={{ message: gone }} />}
    </>
  );
}
