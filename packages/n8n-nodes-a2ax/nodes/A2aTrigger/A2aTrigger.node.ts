import {
  type INodeType,
  type INodeTypeDescription,
  type IWebhookDescription,
  type IWebhookFunctions,
  type IWebhookResponseData,
  NodeOperationError,
} from 'n8n-workflow';
import { readCredential, type SharedSecret } from '../../lib/credential';
import { isAdmitted } from '../../lib/serving/admission';
import { cardOf, type CardSettings } from '../../lib/serving/card';
import { workflowAgent } from '../../lib/serving/handler';
import { itemOf } from '../../lib/serving/item';
import { Questions } from '../../lib/serving/questions';
import { Reply } from '../../lib/serving/reply';
import { type Resume, resumeThrough } from '../../lib/serving/resume';
import { answerRpc } from '../../lib/serving/rpc';
import { type Run, Tasks } from '../../lib/serving/tasks';

const PATH =
  '={{$parameter["path"].split("/").map((segment) => segment.trim()).filter((segment) => segment).join("/")}}';

const cardWebhook = (below: string): IWebhookDescription => ({
  name: 'setup',
  httpMethod: 'GET',
  path: PATH + below,
  isFullPath: true,
  responseMode: 'onReceived',
  ndvHideUrl: true,
});

export class A2aTrigger implements INodeType {
  description: INodeTypeDescription = {
    displayName: 'A2A Trigger',
    name: 'a2aTrigger',
    icon: 'file:../../../icons/a2a.svg',
    group: ['trigger'],
    version: 1,
    subtitle: '={{$parameter["agentName"]}}',
    description: 'Serve the workflow as an Agent2Agent agent',
    defaults: { name: 'A2A Trigger' },
    inputs: [],
    outputs: ['main'],
    credentials: [{ name: 'a2aApi', required: true, displayOptions: { show: { requireAuthentication: [true] } } }],
    webhooks: [
      { name: 'default', httpMethod: 'POST', path: PATH, isFullPath: true, responseMode: 'responseNode' },
      cardWebhook(''),
      cardWebhook('/.well-known/agent-card.json'),
      cardWebhook('/.well-known/agent.json'),
    ],
    properties: [
      {
        displayName: 'End the workflow with a "Respond to A2A" node, which gives the caller its result',
        name: 'notice',
        type: 'notice',
        default: '',
      },
      {
        displayName: 'Path',
        name: 'path',
        type: 'string',
        required: true,
        default: 'a2a',
        description: "The last part of the agent's URL",
      },
      {
        displayName: 'Require Authentication',
        name: 'requireAuthentication',
        type: 'boolean',
        default: true,
        noDataExpression: true,
        description:
          "Whether callers must send the credential's bearer token or API key. The card is public either way.",
      },
      { displayName: 'Agent Name', name: 'agentName', type: 'string', required: true, default: 'n8n workflow' },
      { displayName: 'Agent Description', name: 'agentDescription', type: 'string', default: 'An n8n workflow' },
      { displayName: 'Agent Version', name: 'agentVersion', type: 'string', default: '1.0.0' },
      {
        displayName: 'Public URL',
        name: 'publicUrl',
        type: 'string',
        default: '',
        placeholder: 'https://n8n.example.com/webhook/a2a',
        description: "The agent's URL as callers reach it, if that is not the webhook URL",
      },
      {
        displayName: 'Skills',
        name: 'skills',
        type: 'fixedCollection',
        typeOptions: { multipleValues: true },
        placeholder: 'Add Skill',
        default: {},
        options: [
          {
            displayName: 'Skill',
            name: 'skill',
            values: [
              { displayName: 'Description', name: 'description', type: 'string', default: '' },
              {
                displayName: 'Examples',
                name: 'examples',
                type: 'string',
                typeOptions: { rows: 3 },
                default: '',
                description: 'One on each line',
              },
              { displayName: 'ID', name: 'id', type: 'string', required: true, default: '' },
              { displayName: 'Name', name: 'name', type: 'string', required: true, default: '' },
              { displayName: 'Tags', name: 'tags', type: 'string', default: '', description: 'Separated by commas' },
            ],
          },
        ],
      },
    ],
  };

  async webhook(this: IWebhookFunctions): Promise<IWebhookResponseData> {
    const request = this.getRequestObject();
    const response = this.getResponseObject();
    const secret = await requiredSecret(this);
    const card = cardOf(cardSettings(this), secret);
    if (request.method === 'GET') {
      response.json(card);
      return { noWebhookResponse: true };
    }
    if (secret && !isAdmitted(request.headers, secret)) {
      const wanted = secret.method === 'bearer' ? 'a bearer token' : `an API key in ${secret.header}`;
      response.status(401).set('www-authenticate', secret.method === 'bearer' ? 'Bearer' : 'ApiKey');
      response.json({ message: `This agent needs ${wanted}.` });
      return { noWebhookResponse: true };
    }

    const resumeAtListener = resumeThrough(request.socket);
    // n8n starts the workflow only once this method returns, so the answer to a message outlives it.
    return new Promise((resolve, reject) => {
      const reply = new Reply(response);
      const run: Run = (message, task) => {
        itemOf(this, message, task).then((item) => resolve({ workflowData: [[item]] }), reject);
        return reply.awaitVerdict();
      };
      const resume: Resume = (path, resumption) => {
        resolve({ noWebhookResponse: true });
        return resumeAtListener(path, resumption);
      };
      const questions = new Questions(`${this.getWorkflow().id}/${this.getNode().id}`);
      const agent = workflowAgent(card, new Tasks(questions, run, resume));
      const body = new TextDecoder().decode(request.rawBody);
      answerRpc(body, request.header('a2a-version'), agent, reply).then(
        () => resolve({ noWebhookResponse: true }),
        reject,
      );
    });
  }
}

async function requiredSecret(context: IWebhookFunctions): Promise<SharedSecret | undefined> {
  if (context.getNodeParameter('requireAuthentication', true) === false) return undefined;
  const { secret } = readCredential(await context.getCredentials('a2aApi'));
  if (secret && secret.method !== 'oauth2') return secret;
  throw new NodeOperationError(context.getNode(), 'The trigger needs a credential with a bearer token or an API key');
}

function cardSettings(context: IWebhookFunctions): CardSettings {
  const field = (name: string): string => String(context.getNodeParameter(name, '')).trim();
  const { skill = [] } = context.getNodeParameter('skills', {}) as { skill?: CardSettings['skills'] };
  const url = field('publicUrl') || (context.getNodeWebhookUrl('default') ?? '');
  return {
    name: field('agentName'),
    description: field('agentDescription'),
    version: field('agentVersion'),
    // n8n gives the production URL even while the editor listens on the test URL.
    url: context.getMode() === 'manual' ? url.replace('/webhook/', '/webhook-test/') : url,
    skills: skill,
  };
}
