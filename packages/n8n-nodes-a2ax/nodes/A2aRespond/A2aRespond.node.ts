import type { IExecuteFunctions, INodeExecutionData, INodeType, INodeTypeDescription } from 'n8n-workflow';
import { partsOfItem } from '../../lib/parts';
import type { Verdict } from '../../lib/serving/verdict';
import { contentOptions } from '../fields';

export class A2aRespond implements INodeType {
  description: INodeTypeDescription = {
    displayName: 'Respond to A2A',
    name: 'a2aRespond',
    icon: 'file:../../../icons/a2a.svg',
    group: ['output'],
    version: 1,
    subtitle: '={{$parameter["outcome"]}}',
    description: 'Give the caller of an A2A Trigger its result',
    defaults: { name: 'Respond to A2A' },
    inputs: ['main'],
    outputs: ['main'],
    properties: [
      {
        displayName: 'Outcome',
        name: 'outcome',
        type: 'options',
        options: [
          { name: 'Completed', value: 'completed', description: 'Each input item becomes an artifact' },
          { name: 'Failed', value: 'failed', description: 'The work went wrong, and the text says why' },
          { name: 'Rejected', value: 'rejected', description: 'The agent will not do this, and the text says why' },
        ],
        default: 'completed',
      },
      { displayName: 'Text', name: 'text', type: 'string', typeOptions: { rows: 4 }, default: '' },
      {
        displayName: 'Options',
        name: 'options',
        type: 'collection',
        placeholder: 'Add Option',
        default: {},
        options: contentOptions,
      },
    ],
  };

  async execute(this: IExecuteFunctions): Promise<INodeExecutionData[][]> {
    const items = this.getInputData();
    const results: Verdict['results'] = [];
    for (const index of items.keys()) results.push(await partsOfItem(this, index));
    const outcomes = items.map((_, index) => String(this.getNodeParameter('outcome', index)));
    const a2a: Verdict = { outcome: outcomes.find((outcome) => outcome !== 'completed') ?? 'completed', results };
    this.getContext('flow').a2aHasResponded = true;
    await this.sendResponse({ statusCode: 200, headers: {}, body: { a2a } });
    return [items];
  }
}
