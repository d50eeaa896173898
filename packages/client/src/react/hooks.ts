// Each hook picks a part of one topic. It keeps its last value while the hub or the agent is out of reach.

'use client';

import { useMemo, useSyncExternalStore } from 'react';
import type { CacheEntry } from '../cache.js';
import type { Decision } from '../decision.js';
import type { FleetDecision } from '../fleet/decision.js';
import type { Input } from '../input.js';
import type { TaskRef } from '../task.js';
import type * as wire from '../wire.js';
import { useCacheEntry, useSource, useSelection } from './context.js';

const NONE: readonly never[] = Object.freeze([]);

function taskTopic(task: TaskRef | undefined): Extract<wire.Topic, { kind: 'task' }> | undefined {
  return task && { kind: 'task', agent: task.agent, taskId: task.taskId };
}

export function useSession(): wire.Session | undefined {
  return useSelection({ kind: 'session' }, ({ data }) => data);
}

export function useAgents(): readonly wire.Agent[] | undefined {
  return useSelection({ kind: 'agents' }, ({ data }) => data);
}

export function useAgentCard(agent: string | undefined): wire.AgentCard | undefined {
  return useSelection({ kind: 'agents' }, ({ data }) => data?.find(({ id }) => id === agent)?.card);
}

export function usePeerStatus(agent: string | undefined): wire.PeerStatus | undefined {
  return useSelection({ kind: 'agents' }, ({ data }) => data?.find(({ id }) => id === agent)?.status);
}

export function useTaskBoard(filter: wire.BoardFilter = {}): CacheEntry<wire.Board> {
  return useCacheEntry({ ...filter, kind: 'board' });
}

export function useTask(task: TaskRef | undefined): wire.Task | undefined {
  return useSelection(taskTopic(task), ({ data }) => data);
}

export function useTaskStatus(task: TaskRef | undefined): wire.TaskState | undefined {
  return useSelection(taskTopic(task), ({ data }) => data?.state);
}

export function useTaskArtifacts(task: TaskRef | undefined): readonly wire.Artifact[] {
  return useSelection(taskTopic(task), ({ data }) => (data?.artifacts.length ? data.artifacts : NONE));
}

export type { Decision };

export interface PendingInput {
  /** The 100 that have waited longest. */
  pending: readonly wire.Prompt[];
  approve(id: string, answer?: Input): Promise<void>;
  deny(id: string, reason?: string): Promise<void>;
  resolve(id: string, decision: FleetDecision): Promise<void>;
}

export function usePendingInput(): PendingInput {
  const source = useSource();
  const pending = useSelection({ kind: 'approvals' }, ({ data }) => (data?.pending.length ? data.pending : NONE));
  const commands = useMemo((): Omit<PendingInput, 'pending'> => {
    const resolve: PendingInput['resolve'] = async (id, decision) => void (await source.decide(id, decision));
    return {
      approve: (id, answer) => resolve(id, { action: 'approve', message: answer }),
      deny: (id, reason) => resolve(id, { action: 'deny', reason }),
      resolve,
    };
  }, [source]);
  return useMemo(() => ({ pending, ...commands }), [pending, commands]);
}

export interface Interactions {
  interactions: readonly wire.Prompt[];
  resolve: PendingInput['resolve'];
}

/** The open approvals, under a2a-query's names. */
export function useInteractions(): Interactions {
  const { pending, resolve } = usePendingInput();
  return useMemo(() => ({ interactions: pending, resolve }), [pending, resolve]);
}

/** Renders when the version of a store of your own changes. On a server it is 0. It needs no provider. */
export function useVersioned(
  subscribe: (changed: () => void) => () => void,
  getVersion: () => number,
  getServerVersion = (): number => 0,
): number {
  return useSyncExternalStore(subscribe, getVersion, getServerVersion);
}

/** The task that an approval belongs to. The approval is open for as long as it is that task's `prompt`. */
export function useApprovalTask(id: string | undefined): CacheEntry<wire.Task> {
  return useCacheEntry(id === undefined ? undefined : { kind: 'approval', id });
}

/** The newest 50 entries, or those below an entry's id. On a hub, only operators get any. */
export function useAuditLog(before?: number): readonly wire.AuditEntry[] {
  return useSelection({ kind: 'audit', before }, ({ data }) => (data?.entries.length ? data.entries : NONE));
}

/** The newest 200 things that passed to or from the agents. On a hub, only operators get any. */
export function useTimeline(): readonly wire.TimelineEntry[] {
  return useSelection({ kind: 'timeline' }, ({ data }) => (data?.length ? data : NONE));
}
