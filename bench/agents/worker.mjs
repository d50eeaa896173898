// The scripted agent as a worker. Arguments: the flags of `a2ax serve`.
import { setImmediate, setTimeout } from 'node:timers/promises';
import { serve } from '../../packages/node/src/index.js';

serve(async (run) => {
  const [verb, ...numbers] = run.text.split(' ');
  if (verb !== 'burst') return run.write(run.text);
  const [count, size, pause] = numbers.map(Number);
  for (let index = 0; index < count; index++) {
    if (pause !== undefined) await (pause ? setTimeout(pause) : setImmediate());
    await run.write(String(index).padStart(8, '0').padEnd(size, 'x'));
  }
});
