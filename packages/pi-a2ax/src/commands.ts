import { json, shown } from './a2ax.ts';
import { discover, isLive, type Listing, nameOf, remove, removeAll } from './agents.ts';
import { setConfig, setting, showConfig } from './config.ts';
import { read, taskCommand } from './exchange.ts';
import { withoutFlags } from './hints.ts';
import { MAX_ANSWER, resultOf, type Session, type Wait } from './session.ts';
import { conversations } from './state.ts';
import { agentAndMessage, label, takeFlag, unquoted, Usage, wordsOf } from './text.ts';
import { Turn } from './turn.ts';

export interface Command {
  usage: string;
  description: string;
  /** Gives a notice for the user alone. What agents answer is posted to the session instead. */
  run(args: string, session: Session, wait: Wait): Promise<string | undefined>;
}

const NO_AGENTS = 'No agent is registered. Add one with /a2a-discover URL.';

async function send(args: string, session: Session, wait: Wait): Promise<undefined> {
  const { turn, text } = await session.send(...agentAndMessage(args), wait);
  session.post(label(turn.agent), text);
}

function taskIn(args: string): Turn {
  const [id, agent = ''] = wordsOf(args, 1, 2);
  return new Turn(agent, id);
}

async function readTask(verb: string, args: string, session: Session): Promise<undefined> {
  const turn = taskIn(args);
  await read(turn, taskCommand(turn, verb));
  session.post(`Task ${turn.taskId}`, resultOf(turn).text);
}

async function discoverAll(flags: string[], env: Record<string, string>): Promise<string> {
  const found = await json<Listing[]>(['agent', 'discover', ...flags], { env });
  const rows = found.map(({ name, error }) => (error ? `${name}: ${withoutFlags(error)}` : name));
  return [`${found.filter(({ error }) => !error).length} of ${found.length} agents answer.`, ...rows].join('\n');
}

function isSameServer(one: string, other: string): boolean {
  const origin = (address: string): string | undefined => /^(?:\w+:\/\/)?[^/?#]*/.exec(address)?.[0].toLowerCase();
  return origin(one) === origin(other);
}

export const commands: Record<string, Command> = {
  discover: {
    usage: 'URL [NAME]',
    description: 'Register an agent and show its card',
    run(args) {
      const [address = '', name] = wordsOf(args, 1, 2);
      return discover(address, name);
    },
  },
  'discover-all': {
    usage: '[URL]',
    description: 'Register the agents of a Nacos server, by default the one in /a2a-config',
    run(args) {
      const configured = setting('nacos.serverAddr');
      const [server = configured] = wordsOf(args, 0, 1);
      if (!server) throw new Error('Name the server: /a2a-discover-all URL, or /a2a-config nacos.serverAddr URL');
      // The password was given for the configured server, and goes to no other.
      const password = !configured || isSameServer(server, configured) ? setting('nacos.password') : '';
      const flags = [
        `--nacos=${server}`,
        `--username=${setting('nacos.username')}`,
        `--namespace=${setting('nacos.namespaceId')}`,
      ];
      return discoverAll(flags, { A2AX_NACOS_PASSWORD: password });
    },
  },
  'discover-all-litellm': {
    usage: 'URL [--key KEY]',
    description: 'Register the agents of a LiteLLM gateway',
    run(args) {
      const [key, rest] = takeFlag(args, 'key');
      return discoverAll([`--litellm=${wordsOf(rest, 1)[0]}`], key ? { A2AX_BEARER: key } : {});
    },
  },
  agents: {
    usage: '',
    description: 'List the registered agents',
    run: async () => (await shown(['agent', 'list'])) || NO_AGENTS,
  },
  refresh: {
    usage: '',
    description: 'Ask the gateways again, and check every agent',
    run: async () => (await shown(['agent', 'refresh'])) || NO_AGENTS,
  },
  clear: {
    usage: 'AGENT',
    description: 'Forget an agent, or a gateway and its agents',
    run: async (args) => `Removed: ${(await remove(wordsOf(args, 1).join())).join(', ')}`,
  },
  'clear-all': {
    usage: '',
    description: 'Forget every agent, in the terminal too',
    async run(_args, session) {
      const sure = await session.confirm(
        'Forget every agent?',
        'Their credentials go too, and a2ax in the terminal uses the same list.',
      );
      return sure ? `Removed: ${(await removeAll()).join(', ') || 'nothing'}` : 'Nothing was removed.';
    },
  },
  send: { usage: 'AGENT MESSAGE', description: 'Send a message and wait for the answer', run: send },
  new: {
    usage: 'AGENT MESSAGE',
    description: 'The same, in a new conversation',
    async run(args, session, wait) {
      conversations.delete(await nameOf(agentAndMessage(args)[0]));
      return send(args, session, wait);
    },
  },
  'send-async': {
    usage: 'AGENT MESSAGE',
    description: 'Send a message, and be told when its task ends',
    async run(args, session) {
      const turn = await session.sendAsync(...agentAndMessage(args), Number(setting('sendAsyncTimeout')));
      if (!turn.hasEnded) return `Task ${turn.taskId} is with ${label(turn.agent)}. Its end will be announced.`;
      session.post(label(turn.agent), resultOf(turn).text);
    },
  },
  broadcast: {
    usage: 'MESSAGE --agents A,B',
    description: 'Send a message to several agents at once',
    async run(args, session, wait) {
      const [list, rest] = takeFlag(args, 'agents');
      if (!list || !unquoted(rest).trim()) throw new Usage();
      const agents = [...new Set(await Promise.all(list.split(',').map((agent) => nameOf(agent.trim()))))];
      const share = Math.floor(MAX_ANSWER / agents.length);
      const results = await Promise.all(agents.map((agent) => session.send(agent, unquoted(rest), wait, share)));
      for (const { turn, text } of results) session.post(label(turn.agent), text);
      return undefined;
    },
  },
  chain: {
    usage: 'AGENT MESSAGE | AGENT MESSAGE …',
    description: 'Call agents in a row, with {previous} for the answer before',
    async run(args, session, wait) {
      if (!args.trim()) throw new Usage();
      const steps = await json<{ agent: string; text: string }[]>(['chain', '--dry-run', '--', args]);
      let previous = '';
      for (const [index, step] of steps.entries()) {
        const { turn, text, ok } = await session.send(step.agent, step.text.split('{previous}').join(previous), wait);
        session.post(`${label(turn.agent)}, step ${index + 1} of ${steps.length}`, text);
        if (!ok) throw new Error(`The chain stopped at step ${index + 1}.`);
        previous = turn.answer;
      }
      return undefined;
    },
  },
  pending: {
    usage: '',
    description: 'List the tasks that have not ended',
    run: async () => (await shown(['pending'])) || 'Nothing is pending.',
  },
  status: { usage: 'ID [AGENT]', description: 'Show a task', run: (args, session) => readTask('get', args, session) },
  cancel: {
    usage: 'ID [AGENT]',
    description: 'Cancel a task',
    run: (args, session) => readTask('cancel', args, session),
  },
  resubscribe: {
    usage: 'ID [AGENT]',
    description: 'Follow a task, or answer its question',
    run: (args, session, wait) => session.resubscribe(taskIn(args), { ...wait, timeoutMs: undefined }),
  },
  decide: {
    usage: 'ID [AGENT]',
    description: "Approve or deny a task's question, or answer it with data or a file",
    run: (args, session, wait) =>
      session.resubscribe(taskIn(args), { ...wait, timeoutMs: undefined, offersMenu: true }),
  },
  list: {
    usage: 'AGENT [CONTEXT]',
    description: "List an agent's tasks",
    async run(args) {
      const [agent, context] = wordsOf(args, 1, 2);
      return (
        (await shown(['task', 'list', `--agent=${agent}`, ...(context ? [`--context-id=${context}`] : [])])) ||
        'No tasks.'
      );
    },
  },
  conversations: {
    usage: '',
    description: 'List the conversations',
    async run() {
      const live = conversations
        .all()
        .filter(isLive)
        .sort((one, other) => other.usedAt - one.usedAt);
      const rows = live.map(
        ({ agent, contextId, usedAt }) =>
          `${label(agent)}  ${contextId}  ${Math.round((Date.now() - usedAt) / 60_000)} min idle`,
      );
      return rows.join('\n') || 'There is no conversation.';
    },
  },
  reset: {
    usage: 'AGENT',
    description: 'End the conversation with an agent',
    async run(args) {
      const agent = await nameOf(wordsOf(args, 1).join());
      return conversations.delete(agent)
        ? `The conversation with ${label(agent)} is ended.`
        : `There is no conversation with ${label(agent)}.`;
    },
  },
  config: {
    usage: '[KEY VALUE [AGENT]]',
    description: 'Show the settings, or change one',
    run(args) {
      if (!args.trim()) return showConfig();
      const [key = '', value = '', agent] = wordsOf(args, 2, 3);
      return setConfig(key, value, agent);
    },
  },
  help: {
    usage: '',
    description: 'List these commands',
    run: async () =>
      Object.entries(commands)
        .map(([name, { usage, description }]) => `${`/a2a-${name} ${usage}`.padEnd(44)} ${description}`)
        .join('\n'),
  },
};
