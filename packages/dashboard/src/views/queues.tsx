import { useCacheEntry } from '@a2ax/client/react';
import type { ReactNode } from 'react';
import { link } from '../route';
import { When, Avatar } from '../ui';

/** The agents whose tasks wait for a slot, or only the one that is named. It shows nothing while none do. */
export function Queues({ agent }: { agent?: string }): ReactNode {
  const queues = useCacheEntry({ kind: 'queues' }).data?.filter((queue) => !agent || queue.agent === agent);
  if (!queues?.length) return null;
  return (
    <ul className="card rows" aria-label="Queues">
      {queues.map((queue) => (
        <li key={queue.agent}>
          <a className="task-row" href={link('tasks', { show: 'running', agent: queue.agent })}>
            <Avatar name={queue.agent} />
            <span className="what">
              <b className="clip">
                {queue.tasks.toLocaleString()} queued for {queue.agent}
              </b>
              <small className="clip">
                The oldest arrived <When at={queue.oldestAt} />
              </small>
            </span>
          </a>
        </li>
      ))}
    </ul>
  );
}
