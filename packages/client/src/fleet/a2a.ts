// The objects of A2A 1.0, as JSON. Every agent's replies come in these shapes, whichever version it speaks.

import type { TaskState } from '../wire.js';

export type { TaskState };
export type Metadata = Record<string, unknown>;

/** It has one of `text`, `data`, `raw` and `url`. */
export interface Part {
  text?: string;
  data?: unknown;
  /** A file's bytes, in base64. */
  raw?: string;
  url?: string;
  filename?: string;
  mediaType?: string;
  metadata?: Metadata;
}

export interface Message {
  messageId: string;
  role: 'ROLE_USER' | 'ROLE_AGENT';
  parts: Part[];
  contextId?: string;
  taskId?: string;
  referenceTaskIds?: string[];
  extensions?: string[];
  metadata?: Metadata;
}

export interface Artifact {
  artifactId: string;
  parts: Part[];
  name?: string;
  description?: string;
  extensions?: string[];
  metadata?: Metadata;
}

export interface TaskStatus {
  state: TaskState;
  message?: Message;
  timestamp?: string;
}

export interface Task {
  id: string;
  status: TaskStatus;
  contextId?: string;
  artifacts?: Artifact[];
  history?: Message[];
  metadata?: Metadata;
}

export interface StatusUpdate {
  taskId: string;
  contextId?: string;
  status: TaskStatus;
  metadata?: Metadata;
}

export interface ArtifactUpdate {
  taskId: string;
  contextId?: string;
  artifact: Artifact;
  /** Without it, the chunk replaces the artifact. */
  append?: boolean;
  lastChunk?: boolean;
  metadata?: Metadata;
}

/** One event of a task. It has one of its four members. */
export interface StreamResponse {
  task?: Task;
  message?: Message;
  statusUpdate?: StatusUpdate;
  artifactUpdate?: ArtifactUpdate;
}

export interface AgentSkill {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples?: string[];
  inputModes?: string[];
  outputModes?: string[];
}

export interface AgentCapabilities {
  streaming?: boolean;
  pushNotifications?: boolean;
  extendedAgentCard?: boolean;
  extensions?: { uri: string; description?: string; required?: boolean; params?: Metadata }[];
}

export interface AgentCard {
  name: string;
  description: string;
  version: string;
  supportedInterfaces: { url: string; protocolBinding: string; protocolVersion: string; tenant?: string }[];
  capabilities: AgentCapabilities;
  defaultInputModes: string[];
  defaultOutputModes: string[];
  skills: AgentSkill[];
  provider?: { organization: string; url?: string };
  documentationUrl?: string;
  iconUrl?: string;
  securitySchemes?: Record<string, unknown>;
  securityRequirements?: unknown[];
}

export interface PushConfig {
  url: string;
  id?: string;
  taskId?: string;
  token?: string;
  authentication?: { scheme: string; credentials?: string };
}

export interface ListTasksRequest {
  contextId?: string;
  status?: TaskState;
  statusTimestampAfter?: string;
  pageSize?: number;
  pageToken?: string;
  historyLength?: number;
  includeArtifacts?: boolean;
}

export interface TaskPage {
  tasks: Task[];
  /** Empty on the last page. */
  nextPageToken: string;
  pageSize: number;
  totalSize: number;
}

export interface PushConfigPage {
  configs: PushConfig[];
  nextPageToken?: string;
}

export type Operation =
  | 'SendMessage'
  | 'SendStreamingMessage'
  | 'GetTask'
  | 'ListTasks'
  | 'CancelTask'
  | 'SubscribeToTask'
  | 'CreateTaskPushNotificationConfig'
  | 'GetTaskPushNotificationConfig'
  | 'ListTaskPushNotificationConfigs'
  | 'DeleteTaskPushNotificationConfig'
  | 'GetExtendedAgentCard';
