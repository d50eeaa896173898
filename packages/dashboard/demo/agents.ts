// The demo's four agents. Each is a mock behind a `fetch`, and runs in the page.

import { Fleet, type Interceptor } from '@a2ax/client';
import { type Executor, MockAgent, type Run } from '@a2ax/client/testing';

const STEP_MS = 700;
const WORD_MS = 45;

const REPORT = `## Calling agents from a page

This text arrives **one word at a time**, as chunks of an artifact over server-sent events.

- The agent is a mock in this page, behind the fleet's \`fetch\`.
- The client is the same Rust core that the \`a2ax\` command runs, as WebAssembly.
- The stream is cut once on the way. The fleet subscribes again, and no word is lost or repeated.

Open the devtools in the corner to see each request, and the artifact's entry in the cache.`;

async function step(run: Run, note: string): Promise<void> {
  run.working(note);
  await run.sleep(STEP_MS);
}

const research: Executor = async (run) => {
  await step(run, 'Reading sources');
  for (const word of REPORT.split(/(?<= )/)) {
    run.chunk([{ text: word, mediaType: 'text/markdown' }], { name: 'Report' });
    await run.sleep(WORD_MS);
  }
};

const deploy: Executor = async (run) => {
  if (!run.isAnswer) {
    await step(run, 'Building the release');
    const call = { id: 'rollout', name: 'roll_out', arguments: { environment: 'production', replicas: 3 } };
    return run.askApproval('The build passed. May I roll it out?', [call]);
  }
  if (!run.decision?.approved) return run.complete('Nothing was rolled out.');
  await step(run, 'Rolling out');
  const changed = run.decision.arguments.rollout;
  run.complete(changed ? `The release is live, with \`${JSON.stringify(changed)}\`.` : 'The release is live.');
};

const refund: Executor = async (run) => {
  if (!run.isAnswer) {
    await step(run, 'Finding the invoice');
    return run.askAuth('A refund needs a one-time code. In this demo any code will do.');
  }
  await step(run, 'Issuing the refund');
  run.complete('The refund is on its way.');
};

const runTests: Executor = async (run) => {
  await step(run, 'Starting the containers');
  await step(run, 'Running the tests');
  run.complete('All tests passed.');
};

function mock(name: string, description: string, example: string, executor: Executor): Promise<MockAgent> {
  const skill = { id: name.toLowerCase(), name, description, tags: [], examples: [example] };
  return MockAgent.create({ name, card: { description, skills: [skill] }, executor });
}

/** What each agent is asked when its button is pressed. */
export const EXAMPLES = {
  researcher: 'Explain how this page calls agents',
  deployer: 'Ship checkout 2.4.1',
  billing: 'Refund invoice 2077',
  runner: 'Run the nightly tests',
};

export async function createFleet(): Promise<Fleet> {
  const [researcher, deployer, billing, runner] = await Promise.all([
    mock('Researcher', 'Streams a report, over a connection that breaks.', EXAMPLES.researcher, research),
    mock('Deployer', 'Asks before it rolls a release out.', EXAMPLES.deployer, deploy),
    mock('Billing', 'Needs authorization for a refund.', EXAMPLES.billing, refund),
    mock('Runner', 'Is out of reach for the first two tries.', EXAMPLES.runner, runTests),
  ]);
  const cutTheStream = beforeSends(() => Object.assign(researcher.faults, { dropAfterEvents: 20, streams: 1 }));
  const refuseTwice = beforeSends(() => Object.assign(runner.faults, { failFirst: 2 }));
  return Fleet.create({
    agents: {
      researcher: { ...researcher.agent, interceptors: [cutTheStream] },
      deployer: deployer.agent,
      billing: billing.agent,
      runner: { ...runner.agent, interceptors: [refuseTwice] },
    },
    wireLog: true,
    // A mock needs no connection, so a browser's limit on those does not count.
    maxStreams: 256,
    // Slow enough to see in the agent's status.
    retry: { retries: 10, firstDelayMs: STEP_MS, maxDelayMs: 2 * STEP_MS },
  });
}

/** A mock's faults wear off, so each message arms them again. An interceptor sees a call once, and not its retries. */
function beforeSends(arm: () => void): Interceptor {
  return (call, next) => {
    if (call.operation === 'SendStreamingMessage') arm();
    return next(call);
  };
}
