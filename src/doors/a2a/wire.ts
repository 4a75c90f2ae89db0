// What Whelk sends, as A2A 1.0 spells it in JSON. The 0.3 forms are derived from these in v0-3/.

export const TASK_STATES = [
  'TASK_STATE_UNSPECIFIED',
  'TASK_STATE_SUBMITTED',
  'TASK_STATE_WORKING',
  'TASK_STATE_COMPLETED',
  'TASK_STATE_FAILED',
  'TASK_STATE_CANCELED',
  'TASK_STATE_INPUT_REQUIRED',
  'TASK_STATE_REJECTED',
  'TASK_STATE_AUTH_REQUIRED',
] as const;

export type TaskState = (typeof TASK_STATES)[number];
export type Version = '1.0' | '0.3';
export type Metadata = Record<string, unknown>;

export type WirePart =
  | { text: string }
  | { data: unknown }
  | (({ raw: string } | { url: string }) & { mediaType: string; filename?: string });

interface OfTask {
  taskId: string;
  contextId: string;
}

/** What a caller's message had besides its parts. */
export interface MessageExtras {
  metadata?: Metadata;
  extensions?: string[];
  referenceTaskIds?: string[];
}

export interface Message extends OfTask, MessageExtras {
  messageId: string;
  role: 'ROLE_USER' | 'ROLE_AGENT';
  parts: WirePart[];
}

export interface Artifact {
  artifactId: string;
  name: string;
  parts: WirePart[];
}

export interface TaskStatus {
  state: TaskState;
  timestamp: string;
  message?: Message;
}

export interface Task {
  id: string;
  contextId: string;
  status: TaskStatus;
  artifacts?: Artifact[];
  history?: Message[];
  metadata?: Metadata;
}

export type StreamResponse =
  | { task: Task }
  | { statusUpdate: OfTask & { status: TaskStatus; metadata?: Metadata } }
  | { artifactUpdate: OfTask & { artifact: Artifact; append: boolean; lastChunk: boolean } };

export interface PushConfig {
  id: string;
  taskId: string;
  url: string;
  token?: string;
  authentication?: { scheme: string; credentials?: string };
}

/** Whether the task will move on with no word from its caller. */
export function isInProgress(state: TaskState): boolean {
  return state === 'TASK_STATE_SUBMITTED' || state === 'TASK_STATE_WORKING';
}
