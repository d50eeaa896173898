// Runs the cases with a stand-in for n8n, which takes minutes to install. Agents and clients are real.
// `in-n8n.test.mjs` runs the same cases in n8n itself.
import { once } from 'node:events';
import { request } from 'node:http';
import express from 'express';
import { listen } from '../../../e2e/hosts/support.mjs';
import { A2aApi } from '../dist/credentials/A2aApi.credentials.js';
import { A2a } from '../dist/nodes/A2a/A2a.node.js';
import { A2aRespond } from '../dist/nodes/A2aRespond/A2aRespond.node.js';
import { A2aTrigger } from '../dist/nodes/A2aTrigger/A2aTrigger.node.js';
import { callingCases } from './calling.mjs';
import { servingCases } from './serving.mjs';

const defaults = (properties) => Object.fromEntries(properties.map((property) => [property.name, property.default]));

function contextOf(node, parameters, credential, items = []) {
  const values = { ...defaults(node.description.properties), ...parameters };
  return {
    getNode: () => ({ name: node.description.name, credentials: credential && { a2aApi: {} } }),
    getCredentials: async () => ({ ...defaults(new A2aApi().properties), ...credential }),
    getInputData: () => items,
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

async function workflow(item, response) {
  const { a2a } = item.json;
  if (a2a.text === 'fail') return response.status(500).json({ message: 'Error in workflow' });
  if (a2a.text === 'silent') return response.status(200).json(undefined);
  const node = new A2aRespond();
  const parameters = {
    outcome: a2a.text === 'reject' ? 'rejected' : 'completed',
    text: a2a.text.toUpperCase(),
    options: { data: a2a, binaryFields: Object.keys(item.binary ?? {}).join() },
  };
  const sendResponse = ({ statusCode, body }) => response.end().status(statusCode).set('x-late', 'header').json(body);
  await node.execute.call({ ...contextOf(node, parameters, undefined, [item]), sendResponse });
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

  async serve(parameters, credential) {
    const app = express().use(express.raw({ type: '*/*' }), async (request, response) => {
      const node = new A2aTrigger();
      const context = {
        ...contextOf(node, parameters, credential),
        getRequestObject: () => Object.assign(request, { rawBody: request.body }),
        getResponseObject: () => response,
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
servingCases(host);
