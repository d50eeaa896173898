import { AgentCard, Message, type SendMessageRequest, type StreamResponse, Task } from '@a2a-js/sdk';
import {
  PushNotificationNotSupportedError,
  RequestMalformedError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import type { a2a } from '@a2ax/client';
import { FORGETFUL, type Tasks, type Turn } from './tasks';

const MAX_PARTS = 1024;

function noPush(): never {
  throw new PushNotificationNotSupportedError(
    'This agent sends no push notifications. An a2ax hub in front of it does.',
  );
}

/** A trigger's tasks, as the SDK's transports call them. */
export function workflowAgent(card: object, tasks: Tasks): A2ARequestHandler {
  function start({ message, configuration }: SendMessageRequest): Promise<Turn> {
    if (!message?.messageId || message.parts.length === 0 || message.parts.some(({ content }) => !content)) {
      throw new RequestMalformedError('A message needs an id, and parts that each hold text, data or a file.');
    }
    if (message.parts.length > MAX_PARTS)
      throw new RequestMalformedError(`A message may have ${MAX_PARTS} parts at most.`);
    if (configuration?.taskPushNotificationConfig) noPush();
    return tasks.send(Message.toJSON(message) as a2a.Message);
  }

  return {
    getAgentCard: async () => AgentCard.fromJSON(card),
    // It waits even if asked not to, since nobody could fetch the result later.
    sendMessage: async (request) => Task.fromJSON(await (await start(request)).settled),
    async *sendMessageStream(request): AsyncGenerator<StreamResponse, void, undefined> {
      const { task, settled } = await start(request);
      yield { payload: { $case: 'task', value: Task.fromJSON(task) } };
      const { artifacts, status, contextId } = Task.fromJSON(await settled);
      const ids = { taskId: task.id, contextId, metadata: undefined };
      for (const artifact of artifacts) {
        yield { payload: { $case: 'artifactUpdate', value: { ...ids, artifact, append: false, lastChunk: true } } };
      }
      yield { payload: { $case: 'statusUpdate', value: { ...ids, status } } };
    },
    getTask: async ({ id }) => Task.fromJSON(await tasks.get(id)),
    cancelTask: async ({ id }) => Task.fromJSON(await tasks.cancel(id)),
    async *resubscribe({ id }): AsyncGenerator<StreamResponse, void, undefined> {
      yield { payload: { $case: 'task', value: Task.fromJSON(await tasks.get(id)) } };
    },
    listTasks() {
      throw new UnsupportedOperationError(FORGETFUL);
    },
    getAuthenticatedExtendedAgentCard() {
      throw new UnsupportedOperationError('This agent has no extended card.');
    },
    createTaskPushNotificationConfig: noPush,
    getTaskPushNotificationConfig: noPush,
    listTaskPushNotificationConfigs: noPush,
    deleteTaskPushNotificationConfig: noPush,
  };
}
