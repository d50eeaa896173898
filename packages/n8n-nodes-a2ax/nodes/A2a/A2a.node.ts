import {
  type IExecuteFunctions,
  type INodeExecutionData,
  type INodeType,
  type INodeTypeDescription,
  NodeOperationError,
} from 'n8n-workflow';
import { type Result, runOperation } from '../../lib/calling/operation';
import { contentOptions } from '../fields';

const sending = { show: { operation: ['send', 'stream'] } };
const deciding = (decision: string) => ({ show: { operation: ['answer'], decision: [decision] } });

export class A2a implements INodeType {
  description: INodeTypeDescription = {
    displayName: 'A2A',
    name: 'a2a',
    icon: 'file:../../../icons/a2a.svg',
    group: ['output'],
    version: 1,
    subtitle: '={{$parameter["operation"]}}',
    description: 'Call an agent over the Agent2Agent protocol',
    defaults: { name: 'A2A' },
    inputs: ['main'],
    outputs: ['main'],
    usableAsTool: true,
    credentials: [{ name: 'a2aApi', required: false }],
    properties: [
      {
        displayName: 'Operation',
        name: 'operation',
        type: 'options',
        noDataExpression: true,
        options: [
          { name: 'Answer Question', value: 'answer', action: 'Answer a question or decide a tool call' },
          { name: 'Cancel Task', value: 'cancelTask', action: 'Cancel a task' },
          { name: 'Discover Agent Card', value: 'discover', action: 'Discover an agent card' },
          { name: 'Get Task', value: 'getTask', action: 'Get a task' },
          { name: 'Send Message', value: 'send', action: 'Send a message' },
          { name: 'Send Message (Stream)', value: 'stream', action: 'Send a message and collect its events' },
        ],
        default: 'send',
      },
      {
        displayName: 'Agent URL',
        name: 'agentUrl',
        type: 'string',
        default: '',
        placeholder: 'https://agent.example.com',
        description: "The agent's base URL, or that of its card. If empty, the credential's is used.",
      },
      {
        displayName: 'Message Text',
        name: 'text',
        type: 'string',
        typeOptions: { rows: 4 },
        default: '',
        displayOptions: sending,
      },
      {
        displayName: 'Question',
        name: 'question',
        type: 'json',
        required: true,
        default: '={{ $json.question }}',
        description: "The question of an earlier A2A node's result. If the task asks another by now, nothing is sent.",
        displayOptions: { show: { operation: ['answer'] } },
      },
      {
        displayName: 'Decision',
        name: 'decision',
        type: 'options',
        options: [
          { name: 'Answer', value: 'answer', description: 'Reply with text, data or files' },
          { name: 'Approve', value: 'approve', description: 'Let the tool calls run, or say yes' },
          { name: 'Deny', value: 'deny', description: 'Decline the tool calls, or else cancel the task' },
        ],
        default: 'answer',
        displayOptions: { show: { operation: ['answer'] } },
      },
      {
        displayName: 'Message Text',
        name: 'text',
        type: 'string',
        typeOptions: { rows: 4 },
        default: '',
        displayOptions: deciding('answer'),
      },
      {
        displayName: 'Changed Arguments',
        name: 'arguments',
        type: 'string',
        default: '',
        placeholder: '{"target": "staging"}',
        description: "A JSON object in place of all the call's arguments, or a list with one for each call",
        displayOptions: deciding('approve'),
      },
      { displayName: 'Reason', name: 'reason', type: 'string', default: '', displayOptions: deciding('deny') },
      {
        displayName: 'Blocking',
        name: 'blocking',
        type: 'boolean',
        default: true,
        description: 'Whether to wait until the task ends or asks a question',
        displayOptions: { show: { operation: ['send'] } },
      },
      {
        displayName: 'Context ID',
        name: 'contextId',
        type: 'string',
        default: '',
        description: 'The conversation to continue',
        displayOptions: sending,
      },
      {
        displayName: 'Task ID',
        name: 'taskId',
        type: 'string',
        default: '',
        description: 'The task whose question this message answers',
        displayOptions: sending,
      },
      {
        displayName: 'Task ID',
        name: 'taskId',
        type: 'string',
        required: true,
        default: '',
        displayOptions: { show: { operation: ['getTask', 'cancelTask'] } },
      },
      {
        displayName: 'Context ID',
        name: 'contextId',
        type: 'string',
        default: '',
        description: "The task's conversation. Only some agents need it, such as those of Agno.",
        displayOptions: { show: { operation: ['getTask', 'cancelTask'] } },
      },
      {
        displayName: 'Options',
        name: 'options',
        type: 'collection',
        placeholder: 'Add Option',
        default: {},
        options: [
          ...contentOptions.map((option) => ({
            ...option,
            displayOptions: { show: { '/operation': ['send', 'stream', 'answer'] } },
          })),
          {
            displayName: 'Timeout (Seconds)',
            name: 'timeout',
            type: 'number',
            typeOptions: { minValue: 1 },
            default: 300,
            description: 'How long to wait for each item. The task keeps running on the agent afterwards.',
          },
        ],
      },
    ],
  };

  async execute(this: IExecuteFunctions): Promise<INodeExecutionData[][]> {
    const output: INodeExecutionData[] = [];
    for (const itemIndex of this.getInputData().keys()) {
      const { item, error } = await runOperation(this, itemIndex).catch(({ message }: Error): Result => ({
        item: { json: {} },
        error: message,
      }));
      if (error !== undefined && !this.continueOnFail())
        throw new NodeOperationError(this.getNode(), error, { itemIndex });
      // An item with any other key would not be sent to the node's error output.
      const json = error === undefined ? item.json : { error, details: item.json };
      output.push({ ...item, json, pairedItem: { item: itemIndex } });
    }
    return [output];
  }
}
