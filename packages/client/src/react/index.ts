export { HubProvider, useCacheEntry, useConnection, useHub } from './context.js';
export { HubDevtools } from './devtools.js';
export * from './hooks.js';
export { type SkillTask, useSkillTask } from './skill.js';
