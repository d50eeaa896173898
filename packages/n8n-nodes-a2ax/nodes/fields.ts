import type { INodeProperties } from 'n8n-workflow';

/** What a message or a result can carry besides text. */
export const contentOptions: INodeProperties[] = [
  { displayName: 'Data', name: 'data', type: 'json', default: '{}', description: 'JSON to send as a data part' },
  {
    displayName: 'Input Binary Fields',
    name: 'binaryFields',
    type: 'string',
    default: 'data',
    description: 'The binary fields to send as files, separated by commas',
  },
];
