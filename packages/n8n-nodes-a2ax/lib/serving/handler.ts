import { randomUUID } from 'node:crypto';
import { AgentCard, type Message, type SendMessageRequest, type StreamResponse, Task } from '@a2a-js/sdk';
import {
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import { finish, type Verdict } from './verdict';

const MAX_PARTS = 1024;
const STATELESS = 'This agent keeps no tasks. An a2ax hub in front of it does.';

/** Starts the workflow, and resolves when it has answered. */
export type Run = (message: Message, task: Task) => Promise<Verdict>;

function noTask(): never {
  throw new TaskNotFoundError(STATELESS);
}

function noPush(): never {
  throw new PushNotificationNotSupportedError(
    'This agent sends no push notifications. An a2ax hub in front of it does.',
  );
}

/** An agent without a store: a task lasts as long as the request that started it. */
export function workflowAgent(card: object, run: Run): A2ARequestHandler {
  function start({ message, configuration }: SendMessageRequest): [Task, Promise<Task>] {
    if (!message?.messageId || message.parts.length === 0 || message.parts.some(({ content }) => !content)) {
      throw new RequestMalformedError('A message needs an id, and parts that each hold text, data or a file.');
    }
    if (message.parts.length > MAX_PARTS)
      throw new RequestMalformedError(`A message may have ${MAX_PARTS} parts at most.`);
    if (message.taskId) noTask();
    if (configuration?.taskPushNotificationConfig) noPush();
    const status = { state: 'TASK_STATE_WORKING', timestamp: new Date().toISOString() };
    const task = Task.fromJSON({ id: randomUUID(), contextId: message.contextId || randomUUID(), status });
    return [task, run(message, task).then((verdict) => finish(task, verdict))];
  }

  return {
    getAgentCard: async () => AgentCard.fromJSON(card),
    // It waits even if asked not to, since nobody could fetch the result later.
    sendMessage: async (request) => start(request)[1],
    async *sendMessageStream(request): AsyncGenerator<StreamResponse, void, undefined> {
      const [task, finished] = start(request);
      yield { payload: { $case: 'task', value: task } };
      const { artifacts, status } = await finished;
      const ids = { taskId: task.id, contextId: task.contextId, metadata: undefined };
      for (const artifact of artifacts) {
        yield { payload: { $case: 'artifactUpdate', value: { ...ids, artifact, append: false, lastChunk: true } } };
      }
      yield { payload: { $case: 'statusUpdate', value: { ...ids, status } } };
    },
    getTask: noTask,
    cancelTask: noTask,
    resubscribe: noTask,
    listTasks() {
      throw new UnsupportedOperationError(STATELESS);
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
