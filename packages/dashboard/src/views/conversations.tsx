// The list of conversations: the last active, or those with a turn that a search finds.

import type { Conversations as Listed, Hit } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { MessagesSquare } from 'lucide-react';
import type { ReactNode } from 'react';
import { counted } from '../format';
import { conversationLink, link, useRemembered } from '../route';
import { Row } from '../rows';
import { SearchBar } from '../search/bar';
import { useFilters } from '../search/filters';
import { Indexing, Results, useSearch } from '../search/results';
import { Empty, Loaded, Page, Pager } from '../ui';

export function Conversations(): ReactNode {
  const { filters, after } = useFilters();
  const { q, agent, caller, since, until } = filters;
  const isSearch = [q, since, until].some(Boolean);
  const listed = useCacheEntry(isSearch ? undefined : { kind: 'conversations', agent, caller, after });
  const found = useSearch(isSearch);
  const callers = (listed.data?.conversations ?? found.data?.hits ?? []).map((row) => row.caller);
  useRemembered('conversations');
  return (
    <Page title="Conversations" about="What callers and agents have said.">
      <SearchBar list="conversations" callers={callers} />
      {isSearch ? (
        <Results list="conversations" found={found}>
          {(hits) => <Matches hits={hits} />}
        </Results>
      ) : (
        <Loaded entry={listed}>{(page) => <Latest page={page} />}</Loaded>
      )}
    </Page>
  );
}

function Latest({ page: { conversations, next, indexing } }: { page: Listed }): ReactNode {
  const { filters, after, isFiltered } = useFilters();
  return (
    <>
      {indexing && <Indexing />}
      {conversations.length > 0 ? (
        <ul className="card rows" aria-label="Conversations">
          {conversations.map((conversation) => {
            const { id, title, turns, latest } = conversation;
            return (
              <Row
                key={id}
                href={conversationLink(conversation)}
                task={latest}
                title={title}
                note={turns > 1 ? latest.title : latest.note}
                figure={counted(turns, 'turn')}
              />
            );
          })}
        </ul>
      ) : isFiltered || after ? (
        <Empty icon={MessagesSquare} title="No conversations match">
          <a href="#/conversations">Show all conversations</a>
        </Empty>
      ) : (
        <Empty icon={MessagesSquare} title="No conversations yet">
          Messages that share a context are read here as one thread. <a href="#/new">Start one</a>
        </Empty>
      )}
      <Pager
        first={after && link('conversations', { ...filters })}
        next={next ? link('conversations', { ...filters, after: next }) : undefined}
      />
    </>
  );
}

/** One row for each conversation on this page of hits. It opens at the newest turn that matches. */
function Matches({ hits }: { hits: Hit[] }): ReactNode {
  const byConversation = new Map<string, { newest: Hit; matches: number }>();
  for (const hit of hits) {
    const key = conversationLink(hit);
    const { newest = hit, matches = 0 } = byConversation.get(key) ?? {};
    byConversation.set(key, { newest, matches: matches + 1 });
  }
  return (
    <ul className="card rows" aria-label="Conversations">
      {[...byConversation].map(([key, { newest, matches }]) => (
        <Row
          key={key}
          href={conversationLink(newest, newest.id)}
          task={newest}
          figure={counted(matches, 'match', 'matches')}
        />
      ))}
    </ul>
  );
}
