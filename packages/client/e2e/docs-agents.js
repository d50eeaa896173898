// Puts mocks at the addresses of the agents in docs/typescript.md.

import { executors, MockAgent, mockFetch } from '@a2ax/client/testing';

const agents = Object.entries({
  travel: (run) => run.complete('Booked.'),
  writer: executors.stream(),
  deployer: executors.askApproval('deploy', { target: 'prod' }),
}).map(([name, executor]) => MockAgent.create({ name, url: `https://agents.example.com/${name}`, executor }));
globalThis.fetch = mockFetch(await Promise.all(agents));
