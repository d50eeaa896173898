export { HubProvider, useCacheEntry, useConnection, useHub, useSource } from './context.js';
export type { Source } from '../source.js';
export { HubDevtools } from './devtools.js';
export * from './hooks.js';
export { type SkillTask, useSkillTask } from './skill.js';
