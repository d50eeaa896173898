export {
  FleetProvider,
  type FleetProviderProps,
  HubProvider,
  useCacheEntry,
  useConnection,
  useFleet,
  useHub,
  useSource,
} from './context.js';
export type { Source } from '../source.js';
export { Devtools, Devtools as HubDevtools } from './devtools/panel.js';
export * from './hooks.js';
export { type SkillTask, useSkillTask } from './skill.js';
