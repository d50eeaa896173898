// VoltAgent behind its A2AServer.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { serve } from '@hono/node-server';
import { A2AServer } from '@voltagent/a2a-server';
import { Agent, VoltAgent, createTool } from '@voltagent/core';
import { createVoltAgentApp } from '@voltagent/server-hono';
import { z } from 'zod';

const port = Number(process.argv[2]);

const lookup = createTool({
  name: 'lookup',
  description: 'Looks a key up.',
  parameters: z.object({ key: z.string() }),
  execute: async () => 42,
});
const deploy = createTool({
  name: 'deploy',
  description: 'Deploys to a target.',
  parameters: z.object({ target: z.string() }),
  needsApproval: true,
  execute: async ({ target }) => `deployed ${target}`,
});
const provider = createOpenAICompatible({ name: 'scripted', baseURL: process.env.MODEL_URL, apiKey: 'none' });
const agent = new Agent({
  id: 'voltagent',
  name: 'voltagent',
  instructions: 'Follow the script.',
  model: provider('scripted'),
  tools: [lookup, deploy],
});

// The same routes as `honoServer`, which would also fetch announcements from GitHub on starting.
function server(dependencies) {
  return {
    async start() {
      const { app } = await createVoltAgentApp(dependencies, {}, port);
      serve({ fetch: app.fetch, hostname: '127.0.0.1', port });
      return { port };
    },
    async stop() {},
    isRunning: () => false,
  };
}

new VoltAgent({
  agents: { voltagent: agent },
  a2aServers: { voltagent: new A2AServer({ id: 'voltagent', name: 'voltagent', version: '1.0.0' }) },
  server,
  checkDependencies: false,
});
