// @generated from crates/hub/src/app/wire.rs; do not edit.

/**
 * Something to watch.
 */
export type Topic = { "kind": "session" } | { "kind": "agents" } | { "kind": "queues" } | { "kind": "board" } & BoardFilter | { "kind": "search" } & SearchFilter | { "kind": "conversations" } & ConversationFilter | { "kind": "conversation" } & ThreadName | { "kind": "figures" } & FiguresFilter | { "kind": "task", agent?: string, taskId: string, } | { "kind": "approval", id: string, } | { "kind": "approvals" } | { "kind": "audit", before?: number, } | { "kind": "timeline" };

/**
 * Which tasks a board shows.
 */
export type BoardFilter = { agent?: string, states?: Array<TaskState>,
/**
 * Leaves out other callers' tasks, which only an operator sees.
 */
mine?: boolean,
/**
 * The `next` of the page before.
 */
after?: string,
/**
 * From 1 to 100; 50 by default.
 */
limit?: number, };

/**
 * A topic's value. While the store fails, it has both the error and the data from before.
 */
export type Entry<T> = { data: T | null, error: Problem | null, };

/**
 * Why something cannot be had or done.
 */
export type Problem = {
/**
 * Such as `TASK_NOT_FOUND`.
 */
reason: string, message: string, };

/**
 * Who is signed in.
 */
export type Session = { caller: string, operator: boolean,
/**
 * The tenants that the caller is limited to. Empty if there is no such limit.
 */
tenants: Array<string>, };

/**
 * One of the hub's agents.
 */
export type Agent = {
/**
 * Its name in the hub.
 */
id: string,
/**
 * False if it runs inside the hub.
 */
upstream: boolean, status: PeerStatus, card: AgentCard, };

/**
 * The tasks that wait for one agent's slots.
 */
export type Queue = { agent: string, tasks: number,
/**
 * When the one that has waited longest began to wait.
 */
oldestAt: string, };

/**
 * The connection to an agent, as this replica has seen it.
 */
export type PeerStatus = { state: PeerState, since: string | null,
/**
 * The number of the try that failed last, or 0.
 */
attempt: number, retryAt: string | null,
/**
 * Only for operators, since it says where the agent is.
 */
lastError: string | null, };

/**
 * Where the hub's connection to an agent stands.
 */
export type PeerState = "idle" | "connecting" | "ready" | "degraded" | "closed";

/**
 * What an agent says about itself, without its addresses and security.
 */
export type AgentCard = { name: string, description: string, version: string, provider: string | null, documentationUrl: string | null, defaultInputModes: Array<string>, defaultOutputModes: Array<string>, skills: Array<Skill>, };

/**
 * Something that an agent can do.
 */
export type Skill = { id: string, name: string, description: string, tags: Array<string>, examples: Array<string>, };

/**
 * A page of tasks, newest status first.
 */
export type Board = { tasks: Array<TaskSummary>,
/**
 * How many there are in each state, on all pages and whichever states were asked for.
 */
counts: Array<Count>, next: string | null, };

/**
 * How many tasks are in a state.
 */
export type Count = { state: TaskState, tasks: number, };

/**
 * A task or a direct reply in a list.
 */
export type TaskSummary = { id: string, agent: string, tenant: string | null, caller: string, contextId: string, state: TaskState,
/**
 * True if the agent replied without making a task. That counts as completed.
 */
direct: boolean,
/**
 * The start of its first message.
 */
title: string,
/**
 * The start of a direct reply, or of its status message unless output has followed that.
 */
note: string | null, createdAt: string | null, updatedAt: string | null, };

/**
 * Where a task stands, as A2A 1.0 names it.
 */
export type TaskState = "TASK_STATE_UNSPECIFIED" | "TASK_STATE_SUBMITTED" | "TASK_STATE_WORKING" | "TASK_STATE_INPUT_REQUIRED" | "TASK_STATE_AUTH_REQUIRED" | "TASK_STATE_COMPLETED" | "TASK_STATE_FAILED" | "TASK_STATE_CANCELED" | "TASK_STATE_REJECTED";

/**
 * A task as it stands.
 */
export type Task = { id: string, agent: string, tenant: string | null, caller: string, contextId: string, state: TaskState,
/**
 * True if the agent replied without making a task. It is then completed, with two messages and no steps.
 */
direct: boolean,
/**
 * The start of its first message.
 */
title: string,
/**
 * Its history, and then its status message. Tokens are joined, and words that an artifact repeats
 * are left out.
 */
messages: Array<Message>,
/**
 * Its answer so far, wherever its agent has put it. Null if it is the text of the first artifact,
 * which then need not travel twice. `answerOf` gives it either way.
 */
answer: string | null, artifacts: Array<Artifact>,
/**
 * Its states and other turning points, oldest first.
 */
steps: Array<Step>, activity: Activity,
/**
 * What it waits for, if anything.
 */
prompt: Prompt | null, createdAt: string | null, };

/**
 * One turn of a conversation.
 */
export type Message = { id: string,
/**
 * False if it is the agent's.
 */
fromUser: boolean,
/**
 * The state that the agent announced with it.
 */
state: TaskState | null,
/**
 * True for an answer to a request for authorization. It may be a credential, so it has no parts.
 */
withheld: boolean,
/**
 * Set if it carries out a decision: an answer, or the message with which the task was canceled.
 */
decided: Decided | null, parts: Array<Part>, at: string | null,
/**
 * Orders messages and artifacts among each other.
 */
order: number, };

/**
 * Who is behind a message, and what they decided.
 */
export type Decided = {
/**
 * Null if the task was not paused.
 */
promptId: string | null,
/**
 * An operator's cancel is `withdrawn`.
 */
outcome: Verdict,
/**
 * A caller, or `policy`. Null for an expiry.
 */
by: string | null,
/**
 * The answer, the changed arguments or the reason, as the audit has it.
 */
detail: string | null, };

/**
 * One output of a task.
 */
export type Artifact = { id: string, name: string | null, description: string | null,
/**
 * Chunks of text that follow one another are one part.
 */
parts: Array<Part>,
/**
 * Orders messages and artifacts among each other.
 */
order: number, };

/**
 * One piece of a message or an artifact.
 */
export type Part = { "kind": "text", text: string, mediaType: string | null, } | { "kind": "thought", text: string, } | { "kind": "data", json: string,
/**
 * True if it reports the use of a tool, which the task's `activity` has too.
 */
tool?: boolean, } | { "kind": "file", filename: string | null, mediaType: string | null, size: number, source: FileSource, } | { "kind": "link", filename: string | null, mediaType: string | null, url: string, } | { "kind": "unknown" };

/**
 * Where a file's bytes are.
 */
export type FileSource = { "path": string } | { "base64": string };

/**
 * A turning point of a task.
 */
export type Step = { "kind": "state", state: TaskState, at: string | null, } | { "kind": "adopted" } | { "kind": "refused", why: string,
/**
 * Whose answer it was.
 */
by: string | null, };

/**
 * The paused tasks, the longest waiting first.
 */
export type Approvals = { pending: Array<Prompt>,
/**
 * Whether more wait behind these.
 */
more: boolean, };

/**
 * A task's pause.
 */
export type Prompt = {
/**
 * Names this one pause. A second question has another.
 */
id: string, agent: string, taskId: string, caller: string, need: Need,
/**
 * The agent's words, with a line for each call.
 */
question: string, asked: Question, abilities: Abilities,
/**
 * Why the last answer did not get through.
 */
note: string | null,
/**
 * False if only an operator may, and the viewer is none.
 */
mayDecide: boolean, createdAt: string, expiresAt: string | null, };

/**
 * All that an agent asks. Nothing in it is cut.
 */
export type Question = {
/**
 * The agent's own words.
 */
text: string,
/**
 * Each as JSON text, since `JSON.parse` would round large numbers.
 */
data: Array<string>,
/**
 * What the agent will do if it is approved.
 */
calls: Array<ToolCall>,
/**
 * The caller's message that led to it.
 */
request: string | null, };

/**
 * A call of a tool that waits for approval.
 */
export type ToolCall = { id: string, name: string,
/**
 * As JSON text. Null if the agent did not send them.
 */
arguments: string | null, };

/**
 * Which decisions can be put in the agent's terms.
 */
export type Abilities = {
/**
 * False if only an answer will do.
 */
approve: boolean,
/**
 * Whether a denial goes to the agent. Otherwise it cancels the task.
 */
decline: boolean,
/**
 * Whether an approval may change the arguments.
 */
edit: boolean, };

/**
 * Why a task waits.
 */
export type Need = "input-required" | "auth-required" | "x402-payment";

/**
 * A page of the audit, newest first.
 */
export type Audit = { entries: Array<AuditEntry>,
/**
 * The `before` of the next page, if there may be one.
 */
next: number | null, };

/**
 * Who decided what about a prompt.
 */
export type AuditEntry = { id: number, at: string, agent: string, taskId: string | null, need: Need, question: string, calls: Array<ToolCall>, outcome: Verdict, by: string | null,
/**
 * The answer or the reason.
 */
detail: string | null, };

/**
 * What became of a prompt.
 */
export type Verdict = "auto-allowed" | "auto-denied" | "approved" | "answered" | "denied" | "expired" | "withdrawn" | "resume-failed" | "resume-unknown" | "resume-confirmed";

/**
 * Something that happened between the hub and an agent.
 */
export type TimelineEntry = { id: string, at: string, agent: string,
/**
 * The agent's own id for the task, not the hub's.
 */
upstreamTaskId: string | null, event: TimelineEvent, };

/**
 * What a timeline entry tells.
 */
export type TimelineEvent = { "kind": "wire", method: string, bytes: number | null, status: number | null, millis: number | null, } | { "kind": "stream", change: string, } | { "kind": "status", state: PeerState, };

/**
 * What a message led to.
 */
export type Sent = { "kind": "task", agent: string, taskId: string, contextId: string, } | { "kind": "reply", message: Message, contextId: string | null, };

/**
 * One change. `path` leads to its place by keys and indexes, starting with the topic's index.
 */
export type Patch = { path: Array<string | number>, } & ({ "set": unknown } | { "append": string } | { "arrange": Array<Piece> });

/**
 * A stretch of a new array.
 */
export type Piece = { "keep": [number, number] } | { "add": unknown };

/**
 * What to search for. Each field that is given must hold.
 */
export type SearchFilter = {
/**
 * Whole words that must all have been asked or answered, or else the id of a task or a context. It has no syntax.
 */
text?: string, id?: string, contextId?: string, agent?: string, caller?: string,
/**
 * Leaves out other callers' tasks, which only an operator sees.
 */
mine?: boolean,
/**
 * A direct reply counts as completed.
 */
states?: Array<TaskState>,
/**
 * Made at this time or later.
 */
since?: string,
/**
 * Made before this time.
 */
until?: string,
/**
 * The `next` of the page before.
 */
after?: string,
/**
 * From 1 to 100; 50 by default.
 */
limit?: number, };

/**
 * A page of what a search found, the newest first.
 */
export type Found = { hits: Array<Hit>, next: string | null,
/**
 * True while many tasks wait to be indexed, so that some may be missing.
 */
indexing: boolean, };

/**
 * Something that a search found.
 */
export type Hit = {
/**
 * The plain text around a match. Empty if no words were searched for, or they come late in a long task.
 */
excerpt: Array<Stretch>, id: string, agent: string, tenant: string | null, caller: string, contextId: string, state: TaskState,
/**
 * True if the agent replied without making a task. That counts as completed.
 */
direct: boolean,
/**
 * The start of its first message.
 */
title: string,
/**
 * The start of a direct reply, or of its status message unless output has followed that.
 */
note: string | null, createdAt: string | null, updatedAt: string | null, };

/**
 * A piece of an excerpt.
 */
export type Stretch = { text: string,
/**
 * Whether it is what was searched for.
 */
matches: boolean, };

/**
 * Which conversations to list.
 */
export type ConversationFilter = { agent?: string, caller?: string,
/**
 * Leaves out other callers' conversations, which only an operator sees.
 */
mine?: boolean,
/**
 * The `next` of the page before.
 */
after?: string,
/**
 * From 1 to 100; 50 by default.
 */
limit?: number, };

/**
 * A page of conversations, the one that was active last first.
 */
export type Conversations = { conversations: Array<ConversationSummary>, next: string | null,
/**
 * True while many tasks wait to be indexed, so that some conversations may be missing.
 */
indexing: boolean, };

/**
 * A conversation in a list.
 */
export type ConversationSummary = {
/**
 * Tells it from the others in the list. The next four name it.
 */
id: string, agent: string, tenant: string | null, caller: string, contextId: string,
/**
 * The start of its first message.
 */
title: string,
/**
 * How many tasks and direct replies it has.
 */
turns: number, latest: TaskSummary, createdAt: string | null, updatedAt: string | null, };

/**
 * Names a conversation, and a page of it.
 */
export type ThreadName = { agent: string, contextId: string,
/**
 * By default, the viewer.
 */
caller?: string, tenant?: string,
/**
 * The `older` of a later page. By default, the newest turns.
 */
before?: string,
/**
 * From 1 to 50; 20 by default.
 */
limit?: number, };

/**
 * A page of a conversation. One that does not exist, or is someone else's, has no turns.
 */
export type Thread = { agent: string, tenant: string | null, caller: string, contextId: string,
/**
 * Oldest first, which is the order of their ids.
 */
turns: Array<Task>,
/**
 * The turns of this page that the feed has no room for, since the later ones are so large.
 */
omitted: Array<TaskSummary>,
/**
 * The `before` of the page of earlier turns, if there are any.
 */
older: string | null,
/**
 * False if it is another caller's, in whose name the viewer cannot send.
 */
maySend: boolean, };

/**
 * Whose figures to give. A caller gets only those of their own tasks.
 */
export type FiguresFilter = { agent: string,
/**
 * `day` by default.
 */
window?: FiguresWindow, caller?: string, };

/**
 * How far back figures go.
 */
export type FiguresWindow = "hour" | "day" | "week" | "month";

/**
 * What an agent's tasks came to in a window of time. A task counts when it ends, and so does a direct reply.
 */
export type AgentFigures = { bucketSeconds: number,
/**
 * Oldest first, without gaps. The last one is still filling.
 */
buckets: Array<Bucket>, total: Figures,
/**
 * The 50 with the most tasks, for an operator.
 */
callers: Array<CallerFigures>, moreCallers: boolean,
/**
 * True while many tasks wait to be indexed, so that some may not be counted yet.
 */
indexing: boolean, };

/**
 * The figures of the tasks that ended from one time on, up to the next bucket.
 */
export type Bucket = {
/**
 * Its start, in seconds since the Unix epoch.
 */
id: number, at: string, figures: Figures, };

/**
 * The figures of one caller's tasks.
 */
export type CallerFigures = {
/**
 * The caller's name.
 */
id: string, figures: Figures, };

/**
 * What some tasks came to. Their times leave out the waits for a person.
 */
export type Figures = { tasks: number,
/**
 * How many of them failed or were rejected.
 */
failed: number,
/**
 * Null if the agent reported none.
 */
tokens: Tokens | null, queueWait: Spread | null, firstText: Spread | null, duration: Spread | null, };

/**
 * The median and the 95th percentile, in milliseconds and to within a tenth.
 */
export type Spread = { p50: number, p95: number, };

/**
 * The tokens that an agent's model has read and written.
 */
export type Tokens = { input: number, output: number, };

/**
 * What an agent did for a task, and where the time went.
 */
export type Activity = {
/**
 * Oldest first. Each begins where the one before it ends.
 */
periods: Array<Period>, toolCalls: Array<ToolUse>,
/**
 * When the agent first gave output, a token of its answer or a question in words.
 */
firstTextAt: string | null,
/**
 * Null if the agent has reported none.
 */
tokens: Tokens | null,
/**
 * Null unless its trace is recorded.
 */
traceId: string | null, };

/**
 * A stretch of a task's life.
 */
export type Period = { kind: PeriodKind, start: string,
/**
 * Null while it goes on.
 */
end: string | null, };

/**
 * Whether a task is in the queue, at work, or waiting for a person.
 */
export type PeriodKind = "queue" | "run" | "wait";

/**
 * A call of a tool that an agent has reported, with its result.
 */
export type ToolUse = { name: string,
/**
 * As JSON text, like the result. Null if the agent did not send them.
 */
arguments: string | null, result: string | null,
/**
 * When the call was reported, and when its result was, if that is known.
 */
start: string | null, end: string | null,
/**
 * Orders it among messages and artifacts.
 */
order: number, };
