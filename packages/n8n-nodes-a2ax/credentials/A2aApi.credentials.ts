import type { ICredentialType, INodeProperties } from 'n8n-workflow';

const oauth2 = { show: { method: ['oauth2ClientCredentials'] } };

export class A2aApi implements ICredentialType {
  name = 'a2aApi';
  displayName = 'A2A API';
  icon = 'file:../../icons/a2a.svg' as const;
  documentationUrl = 'https://a2a-protocol.org/latest/topics/enterprise-ready/';

  properties: INodeProperties[] = [
    {
      displayName: 'Agent URL',
      name: 'baseUrl',
      type: 'string',
      default: '',
      placeholder: 'https://agent.example.com',
      description:
        'The agent to call if the node names none. The secret goes to no other host. A trigger needs no URL.',
    },
    {
      displayName: 'Method',
      name: 'method',
      type: 'options',
      options: [
        { name: 'API Key', value: 'apiKey' },
        { name: 'Bearer Token', value: 'bearer' },
        { name: 'None', value: 'none' },
        { name: 'OAuth2 Client Credentials', value: 'oauth2ClientCredentials' },
      ],
      default: 'bearer',
    },
    {
      displayName: 'Token',
      name: 'token',
      type: 'string',
      typeOptions: { password: true },
      default: '',
      displayOptions: { show: { method: ['bearer'] } },
    },
    {
      displayName: 'API Key',
      name: 'apiKey',
      type: 'string',
      typeOptions: { password: true },
      default: '',
      displayOptions: { show: { method: ['apiKey'] } },
    },
    {
      displayName: 'Header Name',
      name: 'headerName',
      type: 'string',
      default: 'X-API-Key',
      displayOptions: { show: { method: ['apiKey'] } },
    },
    { displayName: 'Token URL', name: 'accessTokenUrl', type: 'string', default: '', displayOptions: oauth2 },
    { displayName: 'Client ID', name: 'clientId', type: 'string', default: '', displayOptions: oauth2 },
    {
      displayName: 'Client Secret',
      name: 'clientSecret',
      type: 'string',
      typeOptions: { password: true },
      default: '',
      displayOptions: oauth2,
    },
    { displayName: 'Scope', name: 'scope', type: 'string', default: '', displayOptions: oauth2 },
    {
      displayName: 'Send Client Secret In',
      name: 'clientAuthentication',
      type: 'options',
      options: [
        { name: 'Body', value: 'body' },
        { name: 'Header', value: 'header' },
      ],
      default: 'body',
      displayOptions: oauth2,
    },
    {
      displayName: 'Extra Parameters',
      name: 'extraParameters',
      type: 'string',
      default: '',
      placeholder: 'audience=https://agent.example.com',
      description: 'Added to the token request, written as a query string',
      displayOptions: oauth2,
    },
  ];
}
