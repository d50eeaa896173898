// The settings of an agent and of a message, and how the core takes them. Durations are milliseconds.

import { encodeMessage, type Input, type SendOptions } from '../input.js';
import type * as a2a from './a2a.js';
import type { Interceptor } from './intercept.js';

export interface Waiting {
  /** Stops waiting. It does not cancel the task. */
  signal?: AbortSignal;
}

export interface RetryOptions {
  /** How many more tries follow the first. 3. */
  retries?: number;
  /** The longest wait before the first retry. It doubles with each. 200. */
  firstDelayMs?: number;
  /** 30,000. */
  maxDelayMs?: number;
  /** Also repeats a send that may have arrived. That is safe only if the agent ignores a repeated message id. */
  resend?: boolean;
}

export interface OAuth2Options {
  clientId: string;
  clientSecret: string;
  /** Unset, the agent's card says. */
  tokenUrl?: string;
  scopes?: string[];
  audience?: string;
  resource?: string;
  /** How the secret travels. Unset, the other way is tried if the issuer refuses one. */
  authMethod?: 'basic' | 'post';
}

/** How to reach one agent. */
export interface AgentOptions {
  /** Its base address, an endpoint, or its card's own address. In a page it may be relative. */
  url: string | URL;
  /** Makes every request: for cards, tokens and calls. */
  fetch?: typeof fetch;
  /** A bearer token, or a function that is asked for one before each request. */
  token?: string | (() => string | Promise<string>);
  /** It goes where the card says, or else in `X-API-Key`. */
  apiKey?: string;
  apiKeyHeader?: string;
  /** They are treated as secrets. */
  headers?: Record<string, string>;
  oauth2?: OAuth2Options;
  /** Credentials go only to the host in `url`, and to these. */
  allowHosts?: string[];
  /** Calls this host, with or without a port, in place of the card's. */
  overrideHost?: string;
  /** False takes `url` as the endpoint itself, and looks for no card. */
  discover?: boolean;
  binding?: 'jsonrpc' | 'rest';
  version?: '1.0' | '0.3';
  tenant?: string;
  extensions?: string[];
  /** Gives each conversation a session of its own in this header. */
  sessionHeader?: string;
  /** Bounds each short call, never a stream or a wait for a task. 30,000. */
  timeoutMs?: number;
  /** How long a card is fresh if its server does not say. 300,000. */
  cardMaxAgeMs?: number;
  retry?: RetryOptions;
  /** The bytes of a request, a reply or one event. 32 MiB. */
  maxBodyBytes?: number;
  /** The bytes of one task's output. 128 MiB. */
  maxOutputBytes?: number;
  /** The first is the outermost. */
  interceptors?: Interceptor[];
  /** Hears what the client works around, such as a retry or a broken stream. */
  onNotice?: (notice: string) => void;
}

/** How tasks are followed. */
export interface WatchOptions {
  /** Unset, the card decides. */
  streaming?: boolean;
  /** The wait between polls at first. It grows while nothing changes. 50. */
  minPollMs?: number;
  /** 2,000. */
  maxPollMs?: number;
  /** How long the agent may stay out of reach. 120,000 for a fleet, and 20,000 for a client. */
  patienceMs?: number;
  /** How long an open request may stay silent while the agent answers nothing else either. 600,000. */
  maxSilenceMs?: number;
}

export interface MessageOptions extends SendOptions {
  /** The paused task that the message answers. */
  taskId?: string;
  acceptedOutputModes?: string[];
  historyLength?: number;
  /** A webhook for the task's events. */
  push?: a2a.PushConfig;
}

/** The JSON that the core reads as a message with its settings. */
export async function encodeSend(input: Input, options: MessageOptions): Promise<string> {
  const { taskId, tenant, acceptedOutputModes, historyLength, push } = options;
  // The message is JSON text already, so it is spliced in. The `null` gives the rest a member to follow its comma.
  const rest = JSON.stringify({ taskId: taskId ?? null, tenant, acceptedOutputModes, historyLength, push });
  return `{"message":${await encodeMessage(input, options)},${rest.slice(1)}`;
}

/** JSON has no infinity, and a user may well give that for a limit. */
export function encodeSettings(settings: object): string {
  return JSON.stringify(settings, (_, value: unknown) => (value === Infinity ? Number.MAX_SAFE_INTEGER : value));
}
