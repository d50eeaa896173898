import { isFinished, isPaused, type TaskState } from '@a2ax/client';
import { useTaskBoard } from '@a2ax/client/react';
import { LayoutList } from 'lucide-react';
import type { ReactNode } from 'react';
import { Empty, Loaded, Page } from '../src/ui';
import { TaskList } from '../src/views/board';

const GROUPS = [
  { name: 'Waiting for you', has: isPaused },
  { name: 'Running', has: (state: TaskState) => !isPaused(state) && !isFinished(state) },
  { name: 'Finished', has: isFinished },
];

export function Board(): ReactNode {
  return (
    <Page title="Tasks" about="This page calls its agents itself. There is no server.">
      <Loaded entry={useTaskBoard({ limit: 100 })}>
        {({ tasks }) => {
          if (tasks.length === 0) {
            return (
              <Empty icon={LayoutList} title="No tasks yet">
                Run the four agents, and their tasks appear here.
              </Empty>
            );
          }
          return GROUPS.map(({ name, has }) => {
            const own = tasks.filter(({ state }) => has(state));
            if (own.length === 0) return null;
            return (
              <section key={name} className="stack" aria-label={name}>
                <h2 className="label">
                  {name} · {own.length}
                </h2>
                <TaskList tasks={own} />
              </section>
            );
          });
        }}
      </Loaded>
    </Page>
  );
}
