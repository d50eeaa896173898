import type { AgentToolResult, AgentToolUpdateCallback, ExtensionAPI } from '@earendil-works/pi-coding-agent';
import { Type } from 'typebox';
import { json } from './a2ax.ts';
import { type Listing, nameOf, registered } from './agents.ts';
import { setting } from './config.ts';
import { Board } from './progress.ts';
import { withOpenCall } from './model.ts';
import { MAX_ANSWER, type Result, type Session, type Wait } from './session.ts';
import { clipped, harmless } from './text.ts';

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_AGENTS = 50;
const NAMES_IN_PROMPT = 100;

const agent = Type.String({ description: "A registered agent's name, or an agent's URL" });
const message = Type.String({ minLength: 1 });
const timeout = Type.Optional(
  Type.Integer({
    minimum: 1,
    description: `Milliseconds to wait (default ${DEFAULT_TIMEOUT_MS}). The task goes on afterwards.`,
  }),
);

const said = (text: string): AgentToolResult<undefined> => ({ content: [{ type: 'text', text }], details: undefined });

/** Only the names, which a2ax keeps plain. What an agent says of itself must not speak with the system prompt's authority. */
function namesForPrompt(agents: Listing[]): string {
  const names = agents.slice(0, NAMES_IN_PROMPT).map(({ name }) => name);
  if (agents.length > names.length) names.push(`and ${agents.length - names.length} more`);
  return `The registered A2A agents, for a2a_call and a2a_parallel: ${names.join(', ')}. a2a_agents says what each does.`;
}

/** Waits for `work`, and shows its progress as the tool's own. */
function withProgress<T>(
  timeoutMs: number | undefined,
  abort: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<undefined> | undefined,
  work: (wait: Wait) => Promise<T>,
): Promise<T> {
  const board = new Board((lines) => onUpdate?.(said(lines.join('\n'))));
  const wait = { progress: board.progress, abort, timeoutMs: timeoutMs ?? DEFAULT_TIMEOUT_MS };
  return work(wait).finally(() => board.close());
}

export function registerTools(pi: ExtensionAPI, session: () => Session): void {
  // Read for each prompt, since the terminal shares the registry.
  pi.on('before_agent_start', async ({ systemPromptOptions }) => {
    if (!systemPromptOptions.selectedTools.some((tool) => tool.startsWith('a2a_'))) return;
    // A broken a2ax must not disturb a prompt that has nothing to do with it. A tool's call will report it.
    const agents = await registered().catch(() => []);
    if (agents.length > 0) systemPromptOptions.sections.a2a_agents = namesForPrompt(agents);
  });

  pi.registerTool({
    name: 'a2a_agents',
    label: 'A2A agents',
    description: 'List the registered A2A agents, with what each says that it does.',
    parameters: Type.Object({}),
    async execute(_id, _params, signal) {
      const agents = await json<Listing[]>(['agent', 'list'], { signal });
      const rows = agents.map(({ name, status, description, skills }) =>
        JSON.stringify({ name, status, description, skills }),
      );
      const none = 'No agent is registered. Call one by its URL, or ask the user to add one with /a2a-discover URL.';
      return said(clipped(harmless(rows.join('\n')), MAX_ANSWER, '') || none);
    },
  });

  function call(
    agents: string[],
    params: { message: string; timeout?: number },
    abort?: AbortSignal,
    onUpdate?: AgentToolUpdateCallback<undefined>,
  ): Promise<Result[]> {
    const share = Math.floor(MAX_ANSWER / agents.length);
    return withProgress(params.timeout, abort, onUpdate, (wait) => {
      const send = (one: string): Promise<Result> => session().send(one, params.message, wait, share);
      return Promise.all(agents.map((one) => session().model.send(one, send)));
    });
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
    name: 'a2a_decide',
    label: 'A2A decision',
    description:
      "Deny the question or the tool call that an A2A task waits on, or ask to approve it. An approval is the user's to give, unless they have left tool calls to you.",
    parameters: Type.Object({
      task_id: Type.String(),
      decision: Type.String({ enum: ['approve', 'deny'] }),
      reason: Type.Optional(Type.String({ description: 'Why it is denied' })),
      timeout,
    }),
    async execute(_id, params, signal, onUpdate) {
      const turn = session().model.questionOf(params.task_id);
      // A call that the user has denied is no longer open, and only they can change their mind.
      const mayApprove = setting('modelApproves') === 'true' && (await withOpenCall([turn])) !== undefined;
      const { text, ok } = await withProgress(params.timeout, signal, onUpdate, (wait) => {
        if (params.decision !== 'approve')
          return session().decide(turn, { kind: 'deny', reason: params.reason ?? '' }, wait);
        return mayApprove ? session().decide(turn, { kind: 'approve' }, wait) : session().askUser(turn, wait);
      });
      return { ...said(text), isError: !ok && !turn.isDenied };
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
