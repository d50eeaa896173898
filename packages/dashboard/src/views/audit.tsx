import type { AuditEntry, ToolCall } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { ScrollText } from 'lucide-react';
import type { ReactNode } from 'react';
import { visible } from '../approval/draft';
import { VERDICTS } from '../approval/outcome';
import { unmarked } from '../format';
import { link, taskLink, useRoute } from '../route';
import { When, Avatar, Empty, Loaded, Page, Pager } from '../ui';

export function Audit(): ReactNode {
  const before =
    Number(
      useRoute()
        .query.get('before')
        ?.match(/^\d{1,15}$/),
    ) || undefined;
  return (
    <Page title="Audit" about="Who decided what. It outlives the tasks.">
      <Loaded entry={useCacheEntry({ kind: 'audit', before })}>
        {({ entries, next }) => (
          <>
            {entries.length === 0 ? (
              <Empty icon={ScrollText} title="No decisions here">
                Each approval, answer, denial and expiry leaves a line.
              </Empty>
            ) : (
              <ul className="card rows" aria-label="Audit">
                {entries.map((entry) => (
                  <Line key={entry.id} entry={entry} />
                ))}
              </ul>
            )}
            <Pager
              first={before ? '#/audit' : undefined}
              next={next ? link('audit', { before: String(next) }) : undefined}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function argumentsLine(call: ToolCall): string {
  return visible(call.arguments?.replaceAll(/\n */g, ' ') ?? 'no arguments were sent');
}

function Line({ entry }: { entry: AuditEntry }): ReactNode {
  const { agent, taskId, question, calls, outcome, by, detail, at } = entry;
  const { name, tone } = VERDICTS[outcome];
  const headline =
    calls.length > 0
      ? calls.map((call) => visible(call.name)).join(', ')
      : unmarked(question.trim().split('\n')[0] ?? '');
  return (
    <li>
      <a className="task-row audit-row" href={taskId ? taskLink({ agent, taskId }) : undefined}>
        <Avatar name={agent} />
        <span className="what">
          <b className="clip" title={question}>
            {headline || 'No question'}
          </b>
          {calls.map((call, index) => (
            <code key={index} className="mono">
              {argumentsLine(call)}
            </code>
          ))}
          <small>
            <span>{agent}</span>
            {by && ` · by ${by}`}
            {detail && ` · “${detail}”`}
          </small>
        </span>
        <span className="badge" data-tone={tone}>
          {name}
        </span>
        <When at={at} />
      </a>
    </li>
  );
}
