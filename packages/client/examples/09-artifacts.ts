// Each artifact is a cache entry of its own. One that was evicted is named as missing, and is fetched again.

import { Fleet, partsText } from '@a2ax/client';
import { executors, MockAgent } from '@a2ax/client/testing';

const reporter = await MockAgent.create({ executor: executors.stream(['Sales ', 'rose ', 'again.']) });
const fleet = await Fleet.create({ agents: { reporter: reporter.agent } });
const handle = await fleet.send('reporter', 'Sum up the quarter');
if (handle.kind !== 'task') throw new Error('expected a task');
await handle.result();

const key = { kind: 'artifact', agent: 'reporter', taskId: handle.taskId, artifactId: 'out' } as const;
const cached = fleet.cache.get(key);
console.log('cached:', cached && partsText(cached));

handle.evictArtifacts();
const { task, missing } = handle.snapshot();
console.log(`${task.status.state}, missing: ${missing.join()}`);

const fetched = await handle.artifact('out');
console.log('fetched:', fetched && partsText(fetched));

// Prints:
// cached: Sales rose again.
// TASK_STATE_COMPLETED, missing: out
// fetched: Sales rose again.
