import type { ICredentialDataDecryptedObject } from 'n8n-workflow';

export interface OAuth2Client {
  method: 'oauth2';
  tokenUrl: string;
  clientId: string;
  clientSecret: string;
  secretInHeader: boolean;
  scope: string;
  extraParameters: string;
}

export type SharedSecret = { method: 'bearer'; token: string } | { method: 'apiKey'; header: string; key: string };

export type Secret = SharedSecret | OAuth2Client;

export interface Credential {
  baseUrl: string;
  secret?: Secret;
}

/** Reads the credential's form. An empty secret is refused, since a trigger would take it for a match. */
export function readCredential(form: ICredentialDataDecryptedObject): Credential {
  const optional = (name: string): string => String(form[name] ?? '').trim();
  const required = (name: string, label: string): string => {
    if (!optional(name)) throw new Error(`The A2A credential has no ${label}. Fill it in.`);
    return optional(name);
  };
  const baseUrl = optional('baseUrl');
  switch (form.method) {
    case 'bearer':
      return { baseUrl, secret: { method: 'bearer', token: required('token', 'token') } };
    case 'apiKey': {
      const header = optional('headerName') || 'X-API-Key';
      return { baseUrl, secret: { method: 'apiKey', header, key: required('apiKey', 'API key') } };
    }
    case 'oauth2ClientCredentials':
      return {
        baseUrl,
        secret: {
          method: 'oauth2',
          tokenUrl: required('accessTokenUrl', 'token URL'),
          clientId: required('clientId', 'client ID'),
          clientSecret: required('clientSecret', 'client secret'),
          secretInHeader: form.clientAuthentication === 'header',
          scope: optional('scope'),
          extraParameters: optional('extraParameters'),
        },
      };
    default:
      return { baseUrl };
  }
}
