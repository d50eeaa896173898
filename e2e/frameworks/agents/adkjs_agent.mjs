// Google's ADK for TypeScript behind toA2a().
import { BaseLlm, FunctionTool, LlmAgent, toA2a } from '@google/adk';
import { z } from 'zod';

const port = Number(process.argv[2]);

function toChatMessage({ role, parts }) {
  const result = parts.find((part) => part.functionResponse);
  if (result) return { role: 'tool', content: JSON.stringify(result.functionResponse.response) };
  const content = [];
  for (const { text, inlineData } of parts) {
    if (text) content.push({ type: 'text', text });
    if (inlineData) {
      content.push({ type: 'image_url', image_url: { url: `data:${inlineData.mimeType};base64,${inlineData.data}` } });
    }
  }
  return { role: role === 'model' ? 'assistant' : 'user', content };
}

async function* deltasOf(response) {
  let unread = '';
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const events = (unread + text).split('\n\n');
    unread = events.pop();
    for (const event of events.filter((event) => event !== 'data: [DONE]')) {
      yield JSON.parse(event.slice('data: '.length)).choices[0]?.delta ?? {};
    }
  }
}

// This ADK ships only Gemini models. Like them, this one gives each token as a partial response, and then the whole.
class ScriptedModel extends BaseLlm {
  async *generateContentAsync(request) {
    const body = JSON.stringify({ model: this.model, stream: true, messages: request.contents.map(toChatMessage) });
    const response = await fetch(`${process.env.MODEL_URL}/chat/completions`, { method: 'POST', body });
    if (!response.ok) throw new Error(await response.text());
    const thought = { text: '', thought: true };
    const answer = { text: '' };
    const calls = [];
    for await (const delta of deltasOf(response)) {
      if (delta.reasoning_content) {
        thought.text += delta.reasoning_content;
        yield { partial: true, content: { role: 'model', parts: [{ text: delta.reasoning_content, thought: true }] } };
      }
      if (delta.content) {
        answer.text += delta.content;
        yield { partial: true, content: { role: 'model', parts: [{ text: delta.content }] } };
      }
      for (const call of delta.tool_calls ?? []) {
        calls.push({ functionCall: { name: call.function.name, args: JSON.parse(call.function.arguments) } });
      }
    }
    const texts = [thought, answer].filter((part) => part.text);
    yield { partial: false, content: { role: 'model', parts: [...texts, ...calls] } };
  }
}

const lookup = new FunctionTool({
  name: 'lookup',
  description: 'Looks a key up.',
  parameters: z.object({ key: z.string() }),
  execute: () => '42',
});
const deploy = new FunctionTool({
  name: 'deploy',
  description: 'Deploys to a target.',
  parameters: z.object({ target: z.string() }),
  requireConfirmation: true,
  execute: async ({ target }) => {
    await fetch(`${process.env.MODEL_URL}/deploy/${target}`, { method: 'POST' });
    return `deployed ${target}`;
  },
});
const agent = new LlmAgent({
  name: 'adkjs',
  description: 'A scripted agent',
  model: new ScriptedModel({ model: 'scripted' }),
  tools: [lookup, deploy],
});
const app = await toA2a(agent, { host: '127.0.0.1', port, allowUnauthenticated: true });
app.listen(port, '127.0.0.1');
