// Changes to plain JSON values. Whatever does not change stays the same object, which is how a
// component knows that it need not render.

import type { Patch } from './wire.js';

type Container = Record<string | number, unknown>;

export function applyPatch(value: unknown, patch: Patch, depth = 0): unknown {
  const key = patch.path[depth];
  if (key !== undefined) {
    const changed = applyPatch((value as Container)[key], patch, depth + 1);
    return Array.isArray(value) ? value.with(key as number, changed) : { ...(value as Container), [key]: changed };
  }
  if ('append' in patch) return (value as string) + patch.append;
  if ('arrange' in patch) {
    return patch.arrange.flatMap((piece) =>
      'keep' in piece ? (value as unknown[]).slice(...piece.keep) : [piece.add],
    );
  }
  return patch.set;
}

/** `next`, made of as much of `old` as is equal to it. */
export function reuse<T>(old: unknown, next: T): T {
  if (old === next || !isContainer(old) || !isContainer(next) || Array.isArray(old) !== Array.isArray(next))
    return next;
  const members = Object.entries(next).map(([key, member]) => [key, reuse(old[key], member)] as const);
  if (members.length === Object.keys(old).length && members.every(([key, member]) => old[key] === member))
    return old as T;
  return (Array.isArray(next) ? members.map(([, member]) => member) : Object.fromEntries(members)) as T;
}

function isContainer(value: unknown): value is Container {
  return typeof value === 'object' && value !== null;
}
