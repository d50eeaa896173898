// The scripted agent on @a2a-js/sdk, with its default settings. Argument: PORT.
// CommonJS, so that NODE_PATH finds the packages in their cache.
const { setImmediate, setTimeout } = require('node:timers/promises');
const { AgentCard, TaskState } = require('@a2a-js/sdk');
const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = require('@a2a-js/sdk/server');
const { jsonRpcHandler, UserBuilder } = require('@a2a-js/sdk/server/express');
const express = require('express');

const port = Number(process.argv[2]);
const status = (state) => ({ state, timestamp: new Date().toISOString() });
const textPart = (value) => ({ content: { $case: 'text', value }, filename: '', mediaType: '' });

const scripted = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const text = userMessage.parts.find(({ content }) => content?.$case === 'text')?.content.value ?? '';
    const [verb, ...numbers] = text.split(' ');
    const emit = (parts, append, lastChunk) => {
      const artifact = { artifactId: 'out', name: '', description: '', extensions: [], parts };
      bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, append, lastChunk, artifact }));
    };
    const working = status(TaskState.TASK_STATE_WORKING);
    bus.publish(AgentEvent.task({ id: taskId, contextId, status: working, artifacts: [], history: [userMessage] }));
    if (verb === 'burst') {
      const [count, size = 32, pause] = numbers.map(Number);
      for (let index = 0; index < count; index++) {
        if (pause !== undefined) await (pause ? setTimeout(pause) : setImmediate());
        emit([textPart(String(index).padStart(8, '0').padEnd(size, 'x'))], index > 0, index + 1 === count);
      }
    } else if (verb === 'slow') {
      await setTimeout(numbers[0] * 1000);
    } else {
      emit(userMessage.parts, false, true);
    }
    bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: status(TaskState.TASK_STATE_COMPLETED) }));
    bus.finished();
  },
  async cancelTask() {},
};

const card = AgentCard.fromJSON({
  name: 'echo',
  description: 'echo',
  version: '0',
  capabilities: { streaming: true },
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
});
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), scripted);
express().use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication })).listen(port, '127.0.0.1');
