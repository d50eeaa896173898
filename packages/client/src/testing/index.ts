export { executors } from './executors.js';
export { MockAgent, mockFetch } from './mock.js';
export type { Faults, MockCall, MockOptions } from './mock.js';
export type { Content, Executor, Run } from './run.js';
