// What to paste where, for each way of reaching an agent. The lines name a variable in place of the user's token.

export interface Snippet {
  title: string;
  text: string;
}

export const WAYS = ['Terminal', 'A2A', 'Chat apps', 'MCP'] as const;
export type Way = (typeof WAYS)[number];

export const TOKEN_VARIABLE = 'HUB_TOKEN';
const AUTHORIZATION = `"Authorization: Bearer $${TOKEN_VARIABLE}"`;
const JSON_BODY = "'Content-Type: application/json'";

/** One word of a POSIX shell, in which nothing is expanded. */
export function word(text: string): string {
  return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

const command = (...lines: string[]): string => lines.join(' \\\n  ');

/** `hub` is the hub's address with its last slash, and `name` the agent's name there. */
export function linesFor(hub: string, name: string): Record<Way, Snippet[]> {
  const agent = `${hub}agents/${encodeURIComponent(name)}/`;
  const chat = { model: name, messages: [{ role: 'user', content: 'Hello' }] };
  const host = {
    mcpServers: { hub: { url: `${hub}mcp`, headers: { Authorization: `Bearer \${env:${TOKEN_VARIABLE}}` } } },
  };
  // A message's id is its idempotency key, so each run of the command needs a new one.
  const message = `'{"message": {"messageId": "'"$(date +%s)-$RANDOM"'", "role": "ROLE_USER", "parts": [{"text": "Hello"}]}}'`;
  return {
    Terminal: [
      { title: 'Say hello', text: `A2AX_BEARER="$${TOKEN_VARIABLE}" a2ax send -u ${word(agent)} Hello` },
      {
        title: 'Register all your agents',
        text: `a2ax agent discover --hub ${word(hub)} --bearer-env ${TOKEN_VARIABLE}`,
      },
    ],
    A2A: [
      { title: 'Address for any A2A client', text: agent },
      {
        title: 'With curl',
        text: command(
          `curl ${word(`${agent}message:send`)}`,
          `-H ${AUTHORIZATION} -H ${JSON_BODY} -H 'A2A-Version: 1.0'`,
          `-d ${message}`,
        ),
      },
    ],
    'Chat apps': [
      { title: 'OpenAI base URL', text: `${hub}v1` },
      { title: 'Model', text: name },
      {
        title: 'With curl',
        text: command(
          `curl ${word(`${hub}v1/chat/completions`)}`,
          `-H ${AUTHORIZATION} -H ${JSON_BODY}`,
          `-d ${word(JSON.stringify(chat))}`,
        ),
      },
    ],
    MCP: [
      { title: 'Server URL', text: `${hub}mcp` },
      {
        title: 'Claude Code',
        text: command(`claude mcp add --transport http hub ${word(`${hub}mcp`)}`, `--header ${AUTHORIZATION}`),
      },
      { title: 'Cursor’s mcp.json', text: JSON.stringify(host, null, 2) },
    ],
  };
}
