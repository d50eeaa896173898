// A model whose tool runs only once a person has approved the call. The task waits for that, even across restarts.
//
// Run `npm install`, set OPENAI_API_KEY, and run `node approval.js`. MODEL and OPENAI_BASE_URL choose another model.
// Decide in the dashboard, or with `a2ax task reply ID --approve`.

import { serve } from 'a2ax';
import OpenAI from 'openai';

/** @import { Decision, Run, ToolCall } from 'a2ax' */
/** @typedef {OpenAI.ChatCompletionMessageParam} Message */

const model = process.env.MODEL ?? 'gpt-5-mini';
/** @type {OpenAI.ChatCompletionTool} */
const DEPLOY = {
  type: 'function',
  function: {
    name: 'deploy',
    description: 'Deploys the application to a target',
    parameters: { type: 'object', properties: { target: { type: 'string' } }, required: ['target'] },
  },
};
const client = new OpenAI();

/** @param {Record<string, unknown>} given */
async function deploy({ target }) {
  console.log(`Deploying to ${target}`);
  return `deployed ${target}`;
}

/** @param {Message | undefined} message */
function callsIn(message) {
  const calls = message?.role === 'assistant' ? (message.tool_calls ?? []) : [];
  return calls
    .filter((call) => call.type === 'function')
    .map((call) => ({ id: call.id, name: call.function.name, arguments: JSON.parse(call.function.arguments) }));
}

/**
 * @param {Required<ToolCall>} call
 * @param {Decision} decision
 */
async function resultOf(call, decision) {
  if (!decision.approved) return `The user denied this call: ${decision.reason}`;
  return deploy(decision.arguments[call.id] ?? call.arguments);
}

/** @param {Run} run */
async function agent(run) {
  const messages = /** @type {Message[]} */ (run.state ?? [{ role: 'user', content: run.text }]);
  if (run.decision) {
    for (const call of callsIn(messages.at(-1))) {
      messages.push({ role: 'tool', tool_call_id: call.id, content: await resultOf(call, run.decision) });
    }
    // If this run is cut off later, its next attempt finds the results and does not deploy again.
    await run.save(messages);
  }

  const completion = await client.chat.completions.create({ model, messages, tools: [DEPLOY] }, { signal: run.signal });
  const reply = completion.choices[0]?.message;
  const calls = callsIn(reply);
  if (calls.length > 0) {
    // This run ends here. The decision starts the next one, which gets the messages back as its state.
    run.confirm(calls, reply?.content ?? undefined, { edits: true, state: [...messages, reply] });
  }
  return reply?.content;
}

serve(agent, { name: 'Deployer', description: 'Deploys the application, with your approval' });
