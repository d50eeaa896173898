// Says "one two". Told to stall, its first two attempts stop in between and name their process, to be killed.
import { once } from 'node:events';
import { serve } from '../../packages/node/src/index.js';

serve(async (run) => {
  if (run.state === undefined) {
    await run.write('one ');
    await run.save('said one');
  }
  if (run.text === 'stall' && run.attempt < 3) {
    await run.write(`attempt ${run.attempt} in ${process.pid}`);
    await once(run.signal, 'abort');
  }
  await run.write('two');
});
