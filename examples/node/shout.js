import { serve } from 'a2ax';

serve(async (run) => {
  await run.write(run.text.toUpperCase());
});
