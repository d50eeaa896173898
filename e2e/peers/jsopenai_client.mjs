// Calls a chat API with the official openai package, as pyopenai_client.py does: jsopenai_client.mjs --token TOKEN.
import { createInterface } from 'node:readline';
import { load } from './common.mjs';

const { OpenAI } = await load('openai');

async function complete(client, request, result) {
  const reply = await client.chat.completions.create(request);
  for await (const piece of request.stream ? reply : [reply]) {
    for (const choice of piece.choices) {
      const said = request.stream ? choice.delta : choice.message;
      result.content += said.content ?? '';
      result.reasoning += said.reasoning_content ?? '';
      result.finish = choice.finish_reason;
    }
    if (piece.usage) result.tokens = piece.usage.total_tokens;
  }
}

async function call(token, { url, headers, request }) {
  const client = new OpenAI({ baseURL: url, apiKey: token, defaultHeaders: headers });
  const result = { content: '', reasoning: '' };
  try {
    if (!request) return { models: (await client.models.list()).data.map((model) => model.id) };
    await complete(client, request, result);
  } catch ({ status, code, param, message }) {
    result.error = { status, code, param, message };
  }
  return result;
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await call(process.argv[3], JSON.parse(line))));
}
