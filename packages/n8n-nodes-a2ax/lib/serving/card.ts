import type { SharedSecret } from '../credential';
import { commaSeparated } from '../parts';

export interface CardSettings {
  name: string;
  description: string;
  version: string;
  url: string;
  skills: { id: string; name: string; description: string; tags?: string; examples?: string }[];
}

const MODES = ['text/plain', 'application/json', '*/*'];

/** One card in the spellings of both 1.0 and 0.3, since a client does not always say which it reads. */
export function cardOf({ name, description, version, url, skills }: CardSettings, secret?: SharedSecret): object {
  const listed = skills.length > 0 ? skills : [{ id: 'workflow', name, description }];
  return {
    name,
    description,
    version,
    supportedInterfaces: ['1.0', '0.3'].map((protocolVersion) => ({
      url,
      protocolBinding: 'JSONRPC',
      protocolVersion,
    })),
    url,
    protocolVersion: '0.3.0',
    preferredTransport: 'JSONRPC',
    capabilities: { streaming: true, pushNotifications: false },
    defaultInputModes: MODES,
    defaultOutputModes: MODES,
    skills: listed.map((skill) => ({
      id: skill.id.trim() || skill.name,
      name: skill.name || skill.id,
      description: skill.description,
      tags: commaSeparated(skill.tags ?? ''),
      examples: (skill.examples ?? '')
        .split('\n')
        .map((line) => line.trim())
        .filter(Boolean),
    })),
    ...(secret && {
      securitySchemes: { [secret.method]: schemeOf(secret) },
      securityRequirements: [{ schemes: { [secret.method]: { list: [] } } }],
      security: [{ [secret.method]: [] }],
    }),
  };
}

function schemeOf(secret: SharedSecret): object {
  if (secret.method === 'bearer')
    return { type: 'http', scheme: 'bearer', httpAuthSecurityScheme: { scheme: 'bearer' } };
  const name = secret.header;
  return { type: 'apiKey', in: 'header', name, apiKeySecurityScheme: { location: 'header', name } };
}
