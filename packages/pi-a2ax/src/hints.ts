// a2ax's hints speak of its own flags and commands. These say the same in pi's terms.

const FLAG = /(?<![\w-])(?:--[a-z][\w-]*|-[a-zA-Z])(?![\w-])/;

/** The flags that `a2ax agent add` keeps for an agent, and for which pi has no setting. */
const KEPT_FLAG =
  /(?<![\w-])(?:--(?:a2a-version|allow-host|aws-|cacert|cert|endpoint|extension|max-|oauth-|override-host|plaintext|tenant)|-p\b)/;

/** The first that fits takes the place of the whole line. */
const IN_PI: [pattern: RegExp, hint: string][] = [
  [
    /--bearer, --api-key/,
    'Sign in with `a2ax login AGENT` in a terminal, or give the agent a credential: ' +
      '/a2a-config bearerToken SECRET AGENT, or apiKey in its place.',
  ],
  [/`a2ax login.*--allow-host/, 'If you trust that host, `a2ax login AGENT` in a terminal says how to allow it.'],
  [/`a2ax login/, 'Sign in again with `a2ax login AGENT` in a terminal.'],
  [/--username/, "Check the URL of Nacos's API (port 8848), and nacos.username and nacos.password in /a2a-config."],
  [/gateway's URL and --key/, "Check the gateway's URL and key: /a2a-discover-all-litellm URL --key KEY"],
  [/--approve|--deny|--arguments/, 'Choose another decision: /a2a-decide ID'],
  [/--timeout/, 'Allow more time: /a2a-config timeout MILLISECONDS'],
  [/--deadline/, "Allow more time with sendTimeout or sendAsyncTimeout in /a2a-config, or with a tool's timeout."],
  [/--retries/, 'Try again later, or more often: /a2a-config retryAttempts N'],
  [/--cacert/, "Add the agent's authority to the system's, or accept any: /a2a-config verifySsl false AGENT"],
  [/ -k\b/, 'To accept any certificate: /a2a-config verifySsl false AGENT'],
  [/--replace/, 'Choose another name, or first forget that agent with /a2a-clear AGENT.'],
  [/`a2ax agent add \w+ URL`/, 'Register an agent with /a2a-discover URL NAME.'],
  [/`a2ax agent list`/, '/a2a-agents lists the agents.'],
  [/give more of the id/, 'Give more of the id, or the AGENT after it.'],
  [/`a2ax pending/, '/a2a-pending lists the unfinished tasks. For any other, give its whole id and then its AGENT.'],
  [/`a2ax task list`/, 'Look for the task with /a2a-list AGENT before you send again, or it may run twice.'],
  [
    /a2ax task get --wait|`a2ax task get`/,
    '/a2a-status ID shows how the task stands, and /a2a-resubscribe ID follows it.',
  ],
  [/`a2ax approvals list`/, '/a2a-pending shows which tasks wait for an answer.'],
  [/^give the card's own URL/, "Give the card's own URL, or add /agents/NAME for a hub."],
  [/^this port does not speak plain HTTP/, 'This port does not speak plain HTTP: write https:// before the address.'],
];

export function inPiTerms(hint: string): string {
  return hint.split('\n').map(translated).filter(Boolean).join('\n');
}

function translated(line: string): string {
  const known = IN_PI.find(([pattern]) => pattern.test(line));
  if (known) return known[1];
  const rest = withoutFlags(line);
  if (!KEPT_FLAG.test(line)) return rest;
  const elsewhere =
    'pi has no setting for this. In a terminal, `a2ax send` names the option and `a2ax agent add` keeps it for pi.';
  return rest ? `${rest}\nIf that is not it: ${elsewhere}` : elsewhere;
}

/** Leaves out each clause that speaks of a flag or a command of a2ax. */
export function withoutFlags(text: string): string {
  const clauses = text.split('; ').filter((clause) => !FLAG.test(clause) && !clause.includes('`a2ax '));
  return clauses.join('; ');
}
