// A model that streams its answer and remembers the conversation, even after a restart.
//
// Run `npm install`, set OPENAI_API_KEY, and run `node chat.js`. MODEL and OPENAI_BASE_URL choose another model.

import { serve } from 'a2ax';
import OpenAI from 'openai';

const model = process.env.MODEL ?? 'gpt-5-mini';
const client = new OpenAI();

/** @param {import('a2ax').Run} run */
async function* agent(run) {
  /** @type {OpenAI.ChatCompletionMessageParam[]} */
  const messages = [{ role: 'system', content: 'Answer briefly.' }];
  for (const { role, text } of run.conversation) {
    messages.push({ role: role === 'user' ? 'user' : 'assistant', content: text });
  }
  messages.push({ role: 'user', content: run.text });

  // With the signal, a cancel closes the request, so the model stops too.
  const stream = await client.chat.completions.create({ model, messages, stream: true }, { signal: run.signal });
  for await (const chunk of stream) yield chunk.choices[0]?.delta.content;
}

serve(agent, { name: 'Chat', description: 'Answers questions, and remembers the conversation' });
