import type { AgentToolResult, AgentToolUpdateCallback, ExtensionAPI } from '@earendil-works/pi-coding-agent';
import { Type } from 'typebox';
import { nameOf } from './agents.ts';
import { Board } from './progress.ts';
import { MAX_ANSWER, type Result, type Session } from './session.ts';

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_AGENTS = 50;

const agent = Type.String({ description: "A registered agent's name, or an agent's URL" });
const message = Type.String({ minLength: 1 });
const timeout = Type.Optional(
  Type.Integer({
    minimum: 1,
    description: `Milliseconds to wait (default ${DEFAULT_TIMEOUT_MS}). The task goes on afterwards.`,
  }),
);

const said = (text: string): AgentToolResult<undefined> => ({ content: [{ type: 'text', text }], details: undefined });

export function registerTools(pi: ExtensionAPI, session: () => Session): void {
  async function call(
    agents: string[],
    params: { message: string; timeout?: number },
    abort?: AbortSignal,
    onUpdate?: AgentToolUpdateCallback<undefined>,
  ): Promise<Result[]> {
    const board = new Board((lines) => onUpdate?.(said(lines.join('\n'))));
    const wait = { progress: board.progress, abort, timeoutMs: params.timeout ?? DEFAULT_TIMEOUT_MS };
    const share = Math.floor(MAX_ANSWER / agents.length);
    return Promise.all(agents.map((one) => session().send(one, params.message, wait, share))).finally(() =>
      board.close(),
    );
  }

  pi.registerTool({
    name: 'a2a_call',
    label: 'A2A call',
    description:
      'Send a message to a remote A2A agent and wait for its answer. If the agent has a question, the user is asked.',
    parameters: Type.Object({ agent_url: agent, message, timeout }),
    async execute(_id, params, signal, onUpdate) {
      const results = await call([params.agent_url], params, signal, onUpdate);
      return { ...said(results.map(({ text }) => text).join()), isError: !results.every(({ ok }) => ok) };
    },
  });

  pi.registerTool({
    name: 'a2a_parallel',
    label: 'A2A parallel call',
    description:
      "Send one message to several remote A2A agents at once. Gives a JSON list with each one's answer or error.",
    parameters: Type.Object({
      agent_urls: Type.Array(agent, { minItems: 1, maxItems: MAX_AGENTS, uniqueItems: true }),
      message,
      timeout,
    }),
    async execute(_id, params, signal, onUpdate) {
      // A name, a number and a URL may all mean one agent.
      const agents = [...new Set(await Promise.all(params.agent_urls.map(nameOf)))];
      const results = await call(agents, params, signal, onUpdate);
      const rows = results.map(({ turn, text, ok }) => ({ agent: turn.agent, [ok ? 'text' : 'error']: text }));
      return { ...said(JSON.stringify(rows, null, 1)), isError: !results.some(({ ok }) => ok) };
    },
  });
}
