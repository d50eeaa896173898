// Runs the cases with a stand-in for n8n, which takes minutes to install. Agents and clients are real.
// `in-n8n.test.mjs` runs the same cases in n8n itself.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import express from 'express';
import { folder, listen } from '../../../e2e/hosts/support.mjs';
import { A2aApi } from '../dist/credentials/A2aApi.credentials.js';
import { A2a } from '../dist/nodes/A2a/A2a.node.js';
import { A2aAsk } from '../dist/nodes/A2aAsk/A2aAsk.node.js';
import { A2aRespond } from '../dist/nodes/A2aRespond/A2aRespond.node.js';
import { A2aTrigger } from '../dist/nodes/A2aTrigger/A2aTrigger.node.js';
import { askingCases } from './asking.mjs';
import { callingCases } from './calling.mjs';
import { decidingCases } from './deciding.mjs';
import { savedCases } from './saved.mjs';
import { servingCases } from './serving.mjs';

process.env.N8N_USER_FOLDER = folder();

const defaults = (properties) => Object.fromEntries(properties.map((property) => [property.name, property.default]));

function contextOf(node, parameters, credential, items = []) {
  const values = { ...defaults(node.description.properties), ...parameters };
  return {
    getNode: () => ({ name: node.description.name, credentials: credential && { a2aApi: {} } }),
    getCredentials: async () => ({ ...defaults(new A2aApi().properties), ...credential }),
    getInputData: () => items,
    getContext: () => ({}),
    getExecutionCancelSignal: () => undefined,
    getNodeParameter(name, index) {
      const field = /^={{ \$json\.(\w+) }}$/.exec(values[name])?.[1];
      return field ? items[index].json[field] : values[name];
    },
    helpers: {
      prepareBinaryData: async (bytes, fileName, mimeType) => ({ bytes, fileName, mimeType }),
      assertBinaryData: (index, field) => items[index].binary[field],
      getBinaryDataBuffer: async (index, field) => items[index].binary[field].bytes,
      async httpRequest({ url, method, headers, body, abortSignal }) {
        const [reply] = await once(request(url, { method, headers, signal: abortSignal }).end(body), 'response');
        return { statusCode: reply.statusCode, headers: reply.headers, body: reply };
      },
    },
  };
}

/** Runs a node that responds, as n8n does it. */
function respond(node, parameters, item, response, more) {
  const sendResponse = ({ statusCode, body }) => {
    // n8n ends the response before it gives it the body.
    if (Object.hasOwn(response, 'json')) response.end();
    response.status(statusCode).set('x-late', 'header').json(body);
  };
  return node.execute.call({ ...contextOf(node, parameters, undefined, [item]), sendResponse, ...more });
}

async function shout(item, response) {
  const { a2a } = item.json;
  if (a2a.text === 'fail') return response.status(500).json({ message: 'Error in workflow' });
  if (a2a.text === 'silent') return response.status(200).json(undefined);
  const parameters = {
    outcome: a2a.text === 'reject' ? 'rejected' : 'completed',
    text: a2a.text.toUpperCase(),
    options: { data: a2a, binaryFields: Object.keys(item.binary ?? {}).join() },
  };
  await respond(new A2aRespond(), parameters, item, response);
}

/** What wakes each execution that waits, by its id. */
const waiting = new Map();

/** Asks, and gives the answer's item with the request that brought it. A cancel gives no item. */
async function ask(text, item, response) {
  const node = new A2aAsk();
  const id = randomUUID();
  // n8n fails a request that comes while it stores the execution, so each first one fails here.
  const woken = new Promise((wake) =>
    waiting.set(id, ({ res }) => {
      waiting.set(id, wake);
      res.status(500).json({ code: 0 });
    }),
  );
  await respond(node, { text }, item, response, {
    getParentNodes: () => [{ type: 'n8n-nodes-a2ax.a2aTrigger' }],
    evaluateExpression: () => `https://n8n.example/behind-a-proxy/webhook-waiting/${id}?signature=s`,
    putExecutionToWait: async () => {},
  });
  const request = await woken;
  const { workflowData } = await node.webhook.call({ ...contextOf(node), getBodyData: () => request.body });
  return [workflowData[0][0], request.res];
}

async function shop(item, response) {
  const [colour, second] = await ask('Which colour?', item, response);
  if (!colour) return second.json(undefined);
  const [count, third] = await ask(`How many in ${colour.json.a2a.text}?`, colour, second);
  const text = `Ordered ${[count, colour, item].map(({ json }) => json.a2a.text).join(' ')}`;
  await respond(new A2aRespond(), { text }, count, third);
}

const host = {
  async call(parameters, { credential, items = [{}], file, continueOnFail = false } = {}) {
    const node = new A2a();
    const input = items.map((json) => ({ json, binary: { data: file } }));
    const [output] = await node.execute.call({
      ...contextOf(node, parameters, credential, input),
      continueOnFail: () => continueOnFail,
    });
    return output.map(({ json, binary }) => ({ json: JSON.parse(JSON.stringify(json)), files: binary }));
  },

  serveShop: (credential) => host.serve({ requireAuthentication: Boolean(credential) }, credential, shop),

  async serve(parameters, credential, workflow = shout) {
    const app = express();
    app.post('/webhook-waiting/:id/a2a-answer', express.json(), (request) => waiting.get(request.params.id)(request));
    app.use(express.raw({ type: '*/*' }), async (request, response) => {
      const node = new A2aTrigger();
      const context = {
        ...contextOf(node, parameters, credential),
        getRequestObject: () => Object.assign(request, { rawBody: request.body }),
        getResponseObject: () => response,
        getWorkflow: () => ({ id: url }),
        getMode: () => 'webhook',
        getNodeWebhookUrl: () => url,
      };
      const { workflowData } = await node.webhook.call(context).catch(() => response.status(500).json({}));
      if (workflowData) await workflow(workflowData[0][0], response);
    });
    const url = `${(await listen(app)).url}/webhook/a2a`;
    return url;
  },
};

callingCases(host);
decidingCases(host);
savedCases(host);
servingCases(host);
askingCases(host);
