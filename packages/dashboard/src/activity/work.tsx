// An agent's thoughts and tool calls, folded away from its answer.

import type { ToolUse } from '@a2ax/client';
import { ChevronRight, Lightbulb, Wrench } from 'lucide-react';
import { memo, type ReactNode, useState } from 'react';
import { visible } from '../approval/draft';
import { Some, Text } from '../content/parts';
import { counted, duration } from '../format';
import type { WorkStep } from './items';

export function Work({ steps, startsOpen }: { steps: WorkStep[]; startsOpen: boolean }): ReactNode {
  const calls = steps.filter((step) => 'call' in step).length;
  const names = [calls < steps.length && 'Thoughts', calls > 0 && counted(calls, 'tool call')].filter(Boolean);
  return (
    <Fold className="work" summary={names.join(' and ')} startsOpen={startsOpen}>
      <div className="work-steps">
        <Some>
          {steps.map((step, index) =>
            'call' in step ? (
              <Call key={index} call={step.call} />
            ) : (
              <div key={index} className="work-thought">
                <Lightbulb role="img" aria-label="Thought" aria-hidden={false} />
                <Text text={step.thought} plain />
              </div>
            ),
          )}
        </Some>
      </div>
    </Fold>
  );
}

const Call = memo(function Call({ call }: { call: ToolUse }): ReactNode {
  const { name, start, end, result } = call;
  const given = call.arguments && visible(call.arguments);
  const summary = (
    <>
      <Wrench />
      <b className="mono">{visible(name)}</b>
      <span className="mono clip">{given?.slice(0, 200)}</span>
      {start && end && <small>{duration(Date.parse(end) - Date.parse(start))}</small>}
    </>
  );
  return (
    <Fold className="work-call" summary={summary} startsOpen={false}>
      <div className="parts">
        <h3 className="label">Arguments</h3>
        {given ? <Text text={given} code /> : <p>The agent did not send them.</p>}
        <h3 className="label">Result</h3>
        {result ? <Text text={visible(result)} code /> : <p>The agent has not sent one.</p>}
      </div>
    </Fold>
  );
});

interface FoldProps {
  className: string;
  summary: ReactNode;
  startsOpen: boolean;
  children: ReactNode;
}

/** Its content may be large, so it is drawn only while it is open. */
function Fold({ className, summary, startsOpen, children }: FoldProps): ReactNode {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details
      className={`fold ${className}`}
      open={startsOpen}
      onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
    >
      <summary>
        {summary}
        <ChevronRight className="marker" />
      </summary>
      {isOpen && children}
    </details>
  );
}
