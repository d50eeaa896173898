// Mastra on its Hono adapter. The card is at /api/.well-known/mastra/agent-card.json.
import { serve } from '@hono/node-server';
import { Mastra } from '@mastra/core';
import { Agent } from '@mastra/core/agent';
import { InMemoryStore } from '@mastra/core/storage';
import { createTool } from '@mastra/core/tools';
import { MastraServer } from '@mastra/hono';
import { Memory } from '@mastra/memory';
import { InMemoryTaskStore } from '@mastra/server/a2a/store';
import { Hono } from 'hono';
import { z } from 'zod';

const lookup = createTool({
  id: 'lookup',
  description: 'Looks a key up.',
  inputSchema: z.object({ key: z.string() }),
  execute: async () => 42,
});
const deploy = createTool({
  id: 'deploy',
  description: 'Deploys to a target.',
  inputSchema: z.object({ target: z.string() }),
  requireApproval: true,
  execute: async ({ target }) => {
    await fetch(`${process.env.MODEL_URL}/deploy/${target}`, { method: 'POST' });
    return `deployed ${target}`;
  },
});
const agent = new Agent({
  id: 'mastra',
  name: 'mastra',
  instructions: 'Follow the script.',
  model: { id: 'scripted/scripted', url: process.env.MODEL_URL, apiKey: 'none' },
  tools: { lookup, deploy },
  memory: new Memory(),
});

const app = new Hono();
const mastra = new Mastra({ agents: { mastra: agent }, storage: new InMemoryStore() });
await new MastraServer({ app, mastra, taskStore: new InMemoryTaskStore() }).init();
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.argv[2]) });
