import {
  type IExecuteFunctions,
  type INodeExecutionData,
  type INodeType,
  type INodeTypeDescription,
  type IWebhookFunctions,
  type IWebhookResponseData,
  NodeOperationError,
  WAIT_INDEFINITELY,
} from 'n8n-workflow';
import { partsOfItem } from '../../lib/parts';
import { itemOf } from '../../lib/serving/item';
import { RESUME_PATH, resumePathOf, type Resumption } from '../../lib/serving/resume';
import type { Verdict } from '../../lib/serving/verdict';
import { contentOptions } from '../fields';

export class A2aAsk implements INodeType {
  description: INodeTypeDescription = {
    displayName: 'Ask A2A Caller',
    name: 'a2aAsk',
    icon: 'file:../../../icons/a2a.svg',
    group: ['output'],
    version: 1,
    description: 'Ask the caller of an A2A Trigger a question, and go on with the answer',
    defaults: { name: 'Ask A2A Caller' },
    inputs: ['main'],
    outputs: ['main'],
    // The trigger passes the answer on to this address. Callers never see it.
    webhooks: [
      {
        name: 'default',
        httpMethod: 'POST',
        path: RESUME_PATH,
        isFullPath: true,
        restartWebhook: true,
        responseMode: 'responseNode',
        ndvHideUrl: true,
      },
    ],
    properties: [
      { displayName: 'Question', name: 'text', type: 'string', typeOptions: { rows: 4 }, default: '' },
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
    if (!this.getParentNodes(this.getNode().name).some(({ type }) => type.endsWith('.a2aTrigger'))) {
      throw new NodeOperationError(this.getNode(), 'There is no caller to ask. Put this node after an A2A Trigger.');
    }
    if (this.getContext('flow').a2aHasResponded) {
      throw new NodeOperationError(this.getNode(), "The caller's task has ended. Put this node before Respond to A2A.");
    }
    const results: Verdict['results'] = [];
    for (const index of this.getInputData().keys()) results.push(await partsOfItem(this, index));
    if (results.flat().length === 0) {
      throw new NodeOperationError(this.getNode(), 'The question is empty. Give it text, data or a binary field.');
    }
    const resumePath = resumePathOf(String(this.evaluateExpression('{{ $execution.resumeUrl }}', 0)));
    const a2a: Verdict = { outcome: 'input-required', results, resumePath };
    // After a time limit n8n would pass the input on, and the caller's earlier message would count as the answer.
    await this.putExecutionToWait(WAIT_INDEFINITELY);
    await this.sendResponse({ statusCode: 200, headers: {}, body: { a2a } });
    return [this.getInputData()];
  }

  async webhook(this: IWebhookFunctions): Promise<IWebhookResponseData> {
    const { task, answer } = this.getBodyData() as unknown as Resumption;
    // Without an item, no later node runs.
    return { workflowData: [answer ? [await itemOf(this, answer, task)] : []] };
  }
}
