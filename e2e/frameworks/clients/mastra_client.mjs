// Mastra's A2AAgent.
import { A2AAgent } from '@mastra/core/a2a';

import { headers, run } from './common.mjs';

await run(async (cardUrl, text) => {
  const result = await new A2AAgent({ url: cardUrl, headers }).generate(text);
  return result.text;
});
