import type { AuditEntry, Verdict } from '@a2ax/client';
import { useCacheEntry } from '@a2ax/client/react';
import { ScrollText } from 'lucide-react';
import type { ReactNode } from 'react';
import { unmarked } from '../format';
import { link, taskLink, useRoute } from '../route';
import type { Tone } from '../states';
import { Ago, Avatar, Empty, Loaded, Page, Pager } from '../ui';

const VERDICTS: Record<Verdict, [string, Tone]> = {
  approved: ['Approved', 'good'],
  'auto-allowed': ['Auto-allowed', 'good'],
  denied: ['Denied', 'bad'],
  'auto-denied': ['Auto-denied', 'bad'],
  expired: ['Expired', 'plain'],
  withdrawn: ['Withdrawn', 'plain'],
  'resume-failed': ['Not delivered', 'bad'],
  'resume-unknown': ['In doubt', 'wait'],
  'resume-confirmed': ['Delivered', 'good'],
};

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
                Each answer, denial and expiry leaves a line.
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

function Line({ entry: { agent, taskId, question, outcome, by, detail, at } }: { entry: AuditEntry }): ReactNode {
  const [verdict, tone] = VERDICTS[outcome];
  return (
    <li>
      <a className="task-row audit-row" href={taskId ? taskLink({ agent, taskId }) : undefined}>
        <Avatar name={agent} />
        <span className="what">
          <b className="clip" title={question}>
            {unmarked(question.trim().split('\n')[0] ?? '') || 'No question'}
          </b>
          <small className="clip" title={detail ?? undefined}>
            <span>{agent}</span>
            {by && ` · by ${by}`}
            {detail && ` · “${detail}”`}
          </small>
        </span>
        <span className="badge" data-tone={tone}>
          {verdict}
        </span>
        <Ago at={at} />
      </a>
    </li>
  );
}
