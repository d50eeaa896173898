'use client';

// The same component goes under either provider, in both bundlers' projects.

import { answerOf } from '@a2ax/client';
import { Devtools, useAgentCard, usePendingInput, useSkillTask } from '@a2ax/client/react';

export function Widget() {
  const card = useAgentCard('mock');
  const { send, task, error } = useSkillTask('mock', 'echo');
  const { pending, approve } = usePendingInput();
  const question = pending.find(({ taskId }) => taskId === task?.id);
  return (
    <main>
      <h1>{card?.skills.length ? 'Connected' : 'Loading'}</h1>
      <button onClick={() => send('ask')}>Send</button>
      {question && <button onClick={() => approve(question.id, 'blue')}>Answer</button>}
      <output>{error?.message ?? (task && answerOf(task))}</output>
      <Devtools />
    </main>
  );
}
