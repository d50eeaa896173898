//! What the feed and the commands carry. `packages/client/src/wire.ts` is generated from this.
//!
//! An item of a list has an `id`, by which a patch can move it. Times are RFC 3339.

use a2ax_proto::ProtocolError;
use serde::{Deserialize, Serialize};

/// Copies another crate's enum, so that TypeScript can be derived for it. A variant that the copy lacks
/// is a compile error.
macro_rules! mirror {
    ($(#[$attribute:meta])* $name:ident = $from:ty { $($variant:ident $(as $text:literal)?),+ }) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[serde(rename_all = "kebab-case")]
        $(#[$attribute])*
        pub enum $name { $($(#[serde(rename = $text)])? $variant),+ }

        impl From<$from> for $name {
            fn from(theirs: $from) -> Self {
                type Theirs = $from;
                match theirs { $(Theirs::$variant => Self::$variant),+ }
            }
        }
    };
}

mirror! {
    /// Where a task stands, as A2A 1.0 names it.
    TaskState = a2ax_proto::TaskState {
        Unspecified as "TASK_STATE_UNSPECIFIED",
        Submitted as "TASK_STATE_SUBMITTED",
        Working as "TASK_STATE_WORKING",
        InputRequired as "TASK_STATE_INPUT_REQUIRED",
        AuthRequired as "TASK_STATE_AUTH_REQUIRED",
        Completed as "TASK_STATE_COMPLETED",
        Failed as "TASK_STATE_FAILED",
        Canceled as "TASK_STATE_CANCELED",
        Rejected as "TASK_STATE_REJECTED"
    }
}
mirror! {
    /// Where the hub's connection to an agent stands.
    PeerState = a2ax_client::health::AgentState { Idle, Connecting, Ready, Degraded, Closed }
}
mirror! {
    /// Why a task waits.
    Need = a2ax_proto::approval::Need { InputRequired, AuthRequired, X402Payment }
}
mirror! {
    /// What became of a prompt.
    Verdict = a2ax_proto::approval::Verdict {
        AutoAllowed, AutoDenied, Approved, Answered, Denied, Expired, Withdrawn, ResumeFailed, ResumeUnknown,
        ResumeConfirmed
    }
}

impl From<TaskState> for a2ax_proto::TaskState {
    fn from(state: TaskState) -> Self {
        match state {
            TaskState::Unspecified => Self::Unspecified,
            TaskState::Submitted => Self::Submitted,
            TaskState::Working => Self::Working,
            TaskState::InputRequired => Self::InputRequired,
            TaskState::AuthRequired => Self::AuthRequired,
            TaskState::Completed => Self::Completed,
            TaskState::Failed => Self::Failed,
            TaskState::Canceled => Self::Canceled,
            TaskState::Rejected => Self::Rejected,
        }
    }
}

/// Something to watch.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Topic {
    /// Who is signed in.
    Session,
    /// The agents that they may use.
    Agents,
    /// A list of `Queue`, the longest waiting first. For operators.
    Queues,
    /// A page of tasks.
    Board(BoardFilter),
    /// A page of the tasks and direct replies that match.
    Search(SearchFilter),
    /// A page of conversations.
    Conversations(ConversationFilter),
    /// A page of one conversation's turns.
    Conversation(ThreadName),
    /// An agent's figures over time.
    Figures(FiguresFilter),
    /// One task or direct reply, whole. Without `agent`, each agent is tried.
    Task {
        #[cfg_attr(test, ts(optional))]
        agent: Option<String>,
        task_id: String,
    },
    /// The task that an approval belongs to, whether or not the approval is still open.
    Approval { id: String },
    /// The paused tasks.
    Approvals,
    /// A page of the audit, for operators.
    Audit {
        #[cfg_attr(test, ts(optional))]
        before: Option<u64>,
    },
    /// This replica's requests to its agents, for operators.
    Timeline,
}

/// Which tasks a board shows.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(deny_unknown_fields)]
pub struct BoardFilter {
    pub agent: Option<String>,
    pub states: Option<Vec<TaskState>>,
    /// Leaves out other callers' tasks, which only an operator sees.
    pub mine: Option<bool>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// From 1 to 100; 50 by default.
    pub limit: Option<usize>,
}

/// What to search for. Each field that is given must hold.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SearchFilter {
    /// Whole words that must all have been asked or answered, or else the id of a task or a context. It has no syntax.
    pub text: Option<String>,
    pub id: Option<String>,
    pub context_id: Option<String>,
    pub agent: Option<String>,
    pub caller: Option<String>,
    /// Leaves out other callers' tasks, which only an operator sees.
    pub mine: Option<bool>,
    /// A direct reply counts as completed.
    pub states: Option<Vec<TaskState>>,
    /// Made at this time or later.
    pub since: Option<String>,
    /// Made before this time.
    pub until: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// From 1 to 100; 50 by default.
    pub limit: Option<usize>,
}

/// Which conversations to list.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ConversationFilter {
    pub agent: Option<String>,
    pub caller: Option<String>,
    /// Leaves out other callers' conversations, which only an operator sees.
    pub mine: Option<bool>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// From 1 to 100; 50 by default.
    pub limit: Option<usize>,
}

/// Names a conversation, and a page of it.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ThreadName {
    pub agent: String,
    pub context_id: String,
    /// By default, the viewer.
    pub caller: Option<String>,
    pub tenant: Option<String>,
    /// The `older` of a later page. By default, the newest turns.
    pub before: Option<String>,
    /// From 1 to 50; 20 by default.
    pub limit: Option<usize>,
}

/// Whose figures to give. A caller gets only those of their own tasks.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(deny_unknown_fields)]
pub struct FiguresFilter {
    pub agent: String,
    /// `day` by default.
    pub window: Option<FiguresWindow>,
    pub caller: Option<String>,
}

/// How far back figures go.
#[derive(Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum FiguresWindow {
    Hour,
    Day,
    Week,
    Month,
}

/// A topic's value. While the store fails, it has both the error and the data from before.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Entry<T> {
    pub data: Option<T>,
    pub error: Option<Problem>,
}

/// Why something cannot be had or done.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// Such as `TASK_NOT_FOUND`.
    pub reason: String,
    pub message: String,
}

impl From<&ProtocolError> for Problem {
    fn from(error: &ProtocolError) -> Self {
        Self { reason: error.kind.reason().into(), message: error.message.clone() }
    }
}

/// Who is signed in.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub caller: String,
    pub operator: bool,
    /// The tenants that the caller is limited to. Empty if there is no such limit.
    pub tenants: Vec<String>,
}

/// One of the hub's agents.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    /// Its name in the hub.
    pub id: String,
    /// False if it runs inside the hub.
    pub upstream: bool,
    pub status: PeerStatus,
    pub card: AgentCard,
}

/// The tasks that wait for one agent's slots.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    pub agent: String,
    pub tasks: u64,
    /// When the one that has waited longest began to wait.
    pub oldest_at: String,
}

/// The connection to an agent, as this replica has seen it.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PeerStatus {
    pub state: PeerState,
    pub since: Option<String>,
    /// The number of the try that failed last, or 0.
    pub attempt: u32,
    pub retry_at: Option<String>,
    /// Only for operators, since it says where the agent is.
    pub last_error: Option<String>,
}

/// What an agent says about itself, without its addresses and security.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AgentCard {
    pub name: String,
    pub description: String,
    pub version: String,
    pub provider: Option<String>,
    pub documentation_url: Option<String>,
    pub default_input_modes: Vec<String>,
    pub default_output_modes: Vec<String>,
    pub skills: Vec<Skill>,
}

/// Something that an agent can do.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Skill {
    pub id: String,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
}

/// A page of tasks, newest status first.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Board {
    pub tasks: Vec<TaskSummary>,
    /// How many there are in each state, on all pages and whichever states were asked for.
    pub counts: Vec<Count>,
    pub next: Option<String>,
}

/// How many tasks are in a state.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Count {
    pub state: TaskState,
    pub tasks: u64,
}

/// A task or a direct reply in a list.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct TaskSummary {
    pub id: String,
    pub agent: String,
    pub tenant: Option<String>,
    pub caller: String,
    pub context_id: String,
    pub state: TaskState,
    /// True if the agent replied without making a task. That counts as completed.
    pub direct: bool,
    /// The start of its first message.
    pub title: String,
    /// The start of a direct reply, or of its status message unless output has followed that.
    pub note: Option<String>,
    pub created_at: Option<String>,
    pub updated_at: Option<String>,
}

/// A page of what a search found, the newest first.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub hits: Vec<Hit>,
    pub next: Option<String>,
    /// True while many tasks wait to be indexed, so that some may be missing.
    pub indexing: bool,
}

/// Something that a search found.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    #[serde(flatten)]
    pub task: TaskSummary,
    /// The plain text around a match. Empty if no words were searched for, or they come late in a long task.
    pub excerpt: Vec<Stretch>,
}

/// A piece of an excerpt.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Stretch {
    pub text: String,
    /// Whether it is what was searched for.
    pub matches: bool,
}

/// A page of conversations, the one that was active last first.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Conversations {
    pub conversations: Vec<ConversationSummary>,
    pub next: Option<String>,
    /// True while many tasks wait to be indexed, so that some conversations may be missing.
    pub indexing: bool,
}

/// A conversation in a list.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ConversationSummary {
    /// Tells it from the others in the list. The next four name it.
    pub id: String,
    pub agent: String,
    pub tenant: Option<String>,
    pub caller: String,
    pub context_id: String,
    /// The start of its first message.
    pub title: String,
    /// How many tasks and direct replies it has.
    pub turns: u64,
    pub latest: TaskSummary,
    pub created_at: Option<String>,
    pub updated_at: Option<String>,
}

/// A page of a conversation. One that does not exist, or is someone else's, has no turns.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub agent: String,
    pub tenant: Option<String>,
    pub caller: String,
    pub context_id: String,
    /// Oldest first, which is the order of their ids.
    pub turns: Vec<Task>,
    /// The turns of this page that the feed has no room for, since the later ones are so large.
    pub omitted: Vec<TaskSummary>,
    /// The `before` of the page of earlier turns, if there are any.
    pub older: Option<String>,
    /// False if it is another caller's, in whose name the viewer cannot send.
    pub may_send: bool,
}

/// What an agent's tasks came to in a window of time. A task counts when it ends, and so does a direct reply.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AgentFigures {
    pub bucket_seconds: i64,
    /// Oldest first, without gaps. The last one is still filling.
    pub buckets: Vec<Bucket>,
    pub total: Figures,
    /// The 50 with the most tasks, for an operator.
    pub callers: Vec<CallerFigures>,
    pub more_callers: bool,
    /// True while many tasks wait to be indexed, so that some may not be counted yet.
    pub indexing: bool,
}

/// The figures of the tasks that ended from one time on, up to the next bucket.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    /// Its start, in seconds since the Unix epoch.
    pub id: i64,
    pub at: String,
    pub figures: Figures,
}

/// The figures of one caller's tasks.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct CallerFigures {
    /// The caller's name.
    pub id: String,
    pub figures: Figures,
}

/// What some tasks came to. Their times leave out the waits for a person.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub tasks: u64,
    /// How many of them failed or were rejected.
    pub failed: u64,
    /// Null if the agent reported none.
    pub tokens: Option<Tokens>,
    pub queue_wait: Option<Spread>,
    pub first_text: Option<Spread>,
    pub duration: Option<Spread>,
}

/// The median and the 95th percentile, in milliseconds and to within a tenth.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Spread {
    pub p50: u64,
    pub p95: u64,
}

/// The tokens that an agent's model has read and written.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl From<a2ax_proto::reading::Tokens> for Tokens {
    fn from(tokens: a2ax_proto::reading::Tokens) -> Self {
        Self { input: tokens.input, output: tokens.output }
    }
}

/// A task as it stands.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub agent: String,
    pub tenant: Option<String>,
    pub caller: String,
    pub context_id: String,
    pub state: TaskState,
    /// True if the agent replied without making a task. It is then completed, with two messages and no steps.
    pub direct: bool,
    /// The start of its first message.
    pub title: String,
    /// Its history, and then its status message. Tokens are joined, and words that an artifact repeats
    /// are left out.
    pub messages: Vec<Message>,
    /// Its answer so far, wherever its agent has put it. Null if it is the text of the first artifact,
    /// which then need not travel twice. `answerOf` gives it either way.
    pub answer: Option<String>,
    pub artifacts: Vec<Artifact>,
    /// Its states and other turning points, oldest first.
    pub steps: Vec<Step>,
    pub activity: Activity,
    /// What it waits for, if anything.
    pub prompt: Option<Prompt>,
    pub created_at: Option<String>,
}

/// What an agent did for a task, and where the time went.
#[derive(Clone, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// Oldest first. Each begins where the one before it ends.
    pub periods: Vec<Period>,
    pub tool_calls: Vec<ToolUse>,
    /// When the agent first gave output, a token of its answer or a question in words.
    pub first_text_at: Option<String>,
    /// Null if the agent has reported none.
    pub tokens: Option<Tokens>,
    /// Null unless its trace is recorded.
    pub trace_id: Option<String>,
}

/// A stretch of a task's life.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Period {
    pub kind: PeriodKind,
    pub start: String,
    /// Null while it goes on.
    pub end: Option<String>,
}

/// Whether a task is in the queue, at work, or waiting for a person.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum PeriodKind {
    Queue,
    Run,
    Wait,
}

/// A call of a tool that an agent has reported, with its result.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ToolUse {
    pub name: String,
    /// As JSON text, like the result. Null if the agent did not send them.
    pub arguments: Option<String>,
    pub result: Option<String>,
    /// When the call was reported, and when its result was, if that is known.
    pub start: Option<String>,
    pub end: Option<String>,
    /// Orders it among messages and artifacts.
    pub order: u64,
}

/// One turn of a conversation.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: String,
    /// False if it is the agent's.
    pub from_user: bool,
    /// The state that the agent announced with it.
    pub state: Option<TaskState>,
    /// True for an answer to a request for authorization. It may be a credential, so it has no parts.
    pub withheld: bool,
    /// Set if it carries out a decision: an answer, or the message with which the task was canceled.
    pub decided: Option<Decided>,
    pub parts: Vec<Part>,
    pub at: Option<String>,
    /// Orders messages and artifacts among each other.
    pub order: u64,
}

/// Who is behind a message, and what they decided.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Decided {
    /// Null if the task was not paused.
    pub prompt_id: Option<String>,
    /// An operator's cancel is `withdrawn`.
    pub outcome: Verdict,
    /// A caller, or `policy`. Null for an expiry.
    pub by: Option<String>,
    /// The answer, the changed arguments or the reason, as the audit has it.
    pub detail: Option<String>,
}

/// One output of a task.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    /// Chunks of text that follow one another are one part.
    pub parts: Vec<Part>,
    /// Orders messages and artifacts among each other.
    pub order: u64,
}

/// One piece of a message or an artifact.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Part {
    Text {
        text: String,
        media_type: Option<String>,
    },
    /// The model's reasoning.
    Thought {
        text: String,
    },
    /// As JSON text, since `JSON.parse` would round large numbers.
    Data {
        json: String,
        /// True if it reports the use of a tool, which the task's `activity` has too.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(test, ts(optional))]
        tool: Option<bool>,
    },
    File {
        filename: Option<String>,
        media_type: Option<String>,
        size: usize,
        source: FileSource,
    },
    /// A file elsewhere. The hub has not checked its address.
    Link {
        filename: Option<String>,
        media_type: Option<String>,
        url: String,
    },
    Unknown,
}

/// Where a file's bytes are.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum FileSource {
    /// Below the hub's address. It changes with the bytes.
    Path(String),
    /// Here, for a direct reply, which has no task to fetch them from.
    Base64(String),
}

/// A turning point of a task.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Step {
    State {
        state: TaskState,
        at: Option<String>,
    },
    /// A hub took the task over from one that had stopped.
    Adopted,
    /// The agent turned an answer down.
    Refused {
        why: String,
        /// Whose answer it was.
        by: Option<String>,
    },
}

/// The paused tasks, the longest waiting first.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Approvals {
    pub pending: Vec<Prompt>,
    /// Whether more wait behind these.
    pub more: bool,
}

/// A task's pause.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    /// Names this one pause. A second question has another.
    pub id: String,
    pub agent: String,
    pub task_id: String,
    pub caller: String,
    pub need: Need,
    /// The agent's words, with a line for each call.
    pub question: String,
    pub asked: Question,
    pub abilities: Abilities,
    /// Why the last answer did not get through.
    pub note: Option<String>,
    /// False if only an operator may, and the viewer is none.
    pub may_decide: bool,
    pub created_at: String,
    pub expires_at: Option<String>,
}

/// All that an agent asks. Nothing in it is cut.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// The agent's own words.
    pub text: String,
    /// Each as JSON text, since `JSON.parse` would round large numbers.
    pub data: Vec<String>,
    /// What the agent will do if it is approved.
    pub calls: Vec<ToolCall>,
    /// The caller's message that led to it.
    pub request: Option<String>,
}

/// A call of a tool that waits for approval.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As JSON text. Null if the agent did not send them.
    pub arguments: Option<String>,
}

/// Which decisions can be put in the agent's terms.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Abilities {
    /// False if only an answer will do.
    pub approve: bool,
    /// Whether a denial goes to the agent. Otherwise it cancels the task.
    pub decline: bool,
    /// Whether an approval may change the arguments.
    pub edit: bool,
}

/// A page of the audit, newest first.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    pub entries: Vec<AuditEntry>,
    /// The `before` of the next page, if there may be one.
    pub next: Option<u64>,
}

/// Who decided what about a prompt.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    pub id: u64,
    pub at: String,
    pub agent: String,
    pub task_id: Option<String>,
    pub need: Need,
    pub question: String,
    pub calls: Vec<ToolCall>,
    pub outcome: Verdict,
    pub by: Option<String>,
    /// The answer or the reason.
    pub detail: Option<String>,
}

/// Something that happened between the hub and an agent.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct TimelineEntry {
    pub id: String,
    pub at: String,
    pub agent: String,
    /// The agent's own id for the task, not the hub's.
    pub upstream_task_id: Option<String>,
    pub event: TimelineEvent,
}

/// What a timeline entry tells.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum TimelineEvent {
    /// An HTTP request. It has `millis` once it is over, and `status` if a reply came.
    Wire {
        method: String,
        bytes: Option<usize>,
        status: Option<u16>,
        millis: Option<u64>,
    },
    /// `change` is `drop`, `resubscribe` or `fallback`.
    Stream {
        change: String,
    },
    Status {
        state: PeerState,
    },
}

/// What a message led to.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Sent {
    Task { agent: String, task_id: String, context_id: String },
    Reply { message: Message, context_id: Option<String> },
}
