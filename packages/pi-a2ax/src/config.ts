// The keys of /a2a-config. Most are a2ax's own settings under another name.
import { json, shown } from './a2ax.ts';
import { settings } from './state.ts';

const OWN = {
  sendTimeout: '120000',
  sendAsyncTimeout: '120000',
  modelApproves: 'false',
  'nacos.serverAddr': '',
  'nacos.username': 'nacos',
  'nacos.password': '',
  'nacos.namespaceId': 'public',
};

type OwnKey = keyof typeof OWN;

/** `named` keys are never set for all agents. */
const SHARED: Record<string, { name: string; inMs?: boolean; named?: boolean }> = {
  timeout: { name: 'timeout', inMs: true },
  retryAttempts: { name: 'retries' },
  cacheTtl: { name: 'card_ttl', inMs: true },
  verifySsl: { name: 'verify_tls', named: true },
  bearerToken: { name: 'bearer', named: true },
  apiKey: { name: 'api_key', named: true },
};

/** An agent is sent whichever secrets it has, so choosing a scheme drops the others. */
const DROPPED_BY_SCHEME: Record<string, string[]> = {
  none: ['bearer', 'api_key'],
  bearer: ['api_key'],
  apikey: ['bearer'],
};

const KEYS = [...Object.keys(SHARED), 'defaultScheme', ...Object.keys(OWN)];

export const setting = (key: OwnKey): string => settings.get(key) ?? OWN[key];

export async function showConfig(): Promise<string> {
  const own = (Object.keys(OWN) as OwnKey[]).map(
    (key) => `${key} = ${key === 'nacos.password' && setting(key) ? '(set)' : setting(key)}`,
  );
  return `${await shown(['config', 'show'])}\n# pi only\n${own.join('\n')}`;
}

/** Says what was set, and never to what, since that may be a secret. */
export async function setConfig(typed: string, value: string, agent?: string): Promise<string> {
  const key = KEYS.find((known) => known.toLowerCase() === typed.toLowerCase());
  if (!key) throw new Error(`Unknown key. The keys are ${KEYS.join(', ')}.`);
  const shared = SHARED[key];
  if (!agent && (shared?.named || key === 'defaultScheme')) {
    throw new Error(`${key} is set for one agent or gateway, never for all: /a2a-config ${key} VALUE AGENT`);
  }
  const set = (name: string, input: string): Promise<unknown> =>
    json(['config', 'set', '--', agent ? `agents.${agent}.${name}` : name, '-'], { input });

  if (shared) {
    await set(shared.name, shared.inMs ? `${milliseconds(key, value)}ms` : value);
  } else if (key === 'defaultScheme') {
    const dropped = Object.entries(DROPPED_BY_SCHEME).find(([scheme]) => scheme === value.toLowerCase())?.[1];
    if (!dropped)
      throw new Error(
        'The schemes are none, bearer and apiKey. For OAuth2, see the --oauth flags of `a2ax agent add`.',
      );
    for (const name of dropped) await set(name, '');
  } else {
    if (agent) throw new Error(`${key} is not set for one agent.`);
    if (key === 'modelApproves' && !['true', 'false'].includes(value)) throw new Error(`${key} is true or false.`);
    settings.set(key, key.endsWith('Timeout') ? milliseconds(key, value) : value);
  }
  return `${key} is set${agent ? ` for ${agent}` : ''}.`;
}

function milliseconds(key: string, value: string): string {
  if (!/^\d{1,12}$/.test(value)) throw new Error(`${key} is a whole number of milliseconds.`);
  return value;
}
