import { Fleet } from '@a2ax/client';
import { MockAgent } from '@a2ax/client/testing';

/** A fleet whose agent `a` is a mock. Both are closed when the test ends. */
export async function rig(t, mockOptions = {}, fleetOptions = {}, agentOptions = {}) {
  const mock = await MockAgent.create(mockOptions);
  t.after(() => mock.close());
  return { mock, fleet: await fleetOf(t, mock, fleetOptions, agentOptions) };
}

export async function fleetOf(t, mock, options = {}, agentOptions = {}) {
  const agents = { a: { ...mock.agent, ...agentOptions } };
  const fleet = await Fleet.create({ agents, retry: { firstDelayMs: 1 }, minPollMs: 2, ...options });
  t.after(() => fleet.close());
  return fleet;
}

export function operations(mock) {
  return mock.calls.map(({ operation }) => operation);
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** The first value that passes, of those that a subscription gives. */
export function until(subscribe, passes) {
  let stop;
  return new Promise((resolve) => {
    stop = subscribe((value) => passes(value) && resolve(value));
  }).finally(() => stop());
}

export async function topic(fleet, topic, passes) {
  const isSo = ({ data }) => data !== undefined && passes(data);
  return (await until((listener) => fleet.watch(topic, listener), isSo)).data;
}

export async function firstPrompt(fleet) {
  for await (const prompt of fleet.approvals.prompts()) return prompt;
}

export function memoryStorage() {
  return {
    text: undefined,
    async load() {
      return this.text;
    },
    async swap(expected, next) {
      if (this.text !== expected) return false;
      this.text = next;
      return true;
    },
  };
}
