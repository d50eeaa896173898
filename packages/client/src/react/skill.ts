'use client';

import { useCallback, useRef, useState } from 'react';
import { sendSkill } from '../hub.js';
import type { Input, SendOptions } from '../input.js';
import type { SendResult, Source } from '../source.js';
import type { TaskHandle } from '../task.js';
import type { Artifact, Message, Task, TaskState } from '../wire.js';
import { useSource } from './context.js';
import { useTask, useTaskArtifacts } from './hooks.js';

export interface SkillTask<Id extends string = string> {
  skillId: Id;
  /** Never rejects: after a failure it gives `undefined`, and `error` says why. */
  send(input: Input, options?: SendOptions): Promise<SendResult | undefined>;
  sending: boolean;
  error: Error | undefined;
  handle: TaskHandle | undefined;
  /** The agent's direct answer, if it made no task. */
  reply: Message | undefined;
  task: Task | undefined;
  status: TaskState | undefined;
  artifacts: readonly Artifact[];
}

interface Send {
  source: Source;
  sending?: boolean;
  sent?: SendResult;
  error?: Error;
}

/** Sends to one skill, and follows the task of the latest send. */
export function useSkillTask<Id extends string>(agent: string, skillId: Id): SkillTask<Id> {
  const source = useSource();
  const latest = useRef(0);
  const [latestSend, set] = useState<Send>();
  // Another source may be another user's.
  const { sending = false, sent, error }: Partial<Send> = latestSend?.source === source ? latestSend : {};
  const send = useCallback(
    async (input: Input, options?: SendOptions) => {
      const turn = ++latest.current;
      set({ source, sending: true });
      const outcome = await sendSkill(source, agent, skillId, input, options).then(
        (sent) => ({ sent }),
        (error: Error) => ({ sent: undefined, error }),
      );
      if (turn === latest.current) set({ source, ...outcome });
      return outcome.sent;
    },
    [source, agent, skillId],
  );
  const handle = sent?.kind === 'task' ? sent : undefined;
  const [task, artifacts] = [useTask(handle), useTaskArtifacts(handle)];
  const reply = sent?.kind === 'reply' ? sent.message : undefined;
  return { skillId, send, sending, error, handle, reply, task, status: task?.state, artifacts };
}
