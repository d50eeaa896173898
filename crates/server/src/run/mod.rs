//! One run of an agent: what it is given, and how what it writes reaches the log.
//!
//! The `driver` calls the agent with a [`Run`]. That queues entries in the `writer`, which follows the
//! rules of `phase`, and the `committer` appends them to the store.

mod artifact;
mod committer;
mod conversation;
mod driver;
mod input;
mod observer;
mod outage;
mod phase;
mod queued;
pub mod relay;
mod roll_back;
mod room;
mod span;
mod time_marks;
mod turns;
mod writer;

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
    time::Duration,
};

use a2ax_proto::{ArtifactUpdate, Event, Json, Message, StatusUpdate, Task, TaskState, approval::Decision};
use a2ax_store::{Entry, Input, Query, Snapshot, Store, TaskKey};
pub use artifact::ArtifactWriter;
pub(crate) use committer::StoreRetry;
pub use conversation::EarlierTurn;
pub(crate) use driver::{AcceptedRun, CLEANUP_TIME, INTERNAL_ERROR};
use http::HeaderMap;
pub use observer::{RunInfo, RunObserver, RunResult};
use parking_lot::Mutex;
pub(crate) use queued::Checks;
pub use roll_back::RolledBack;
pub(crate) use room::OutputBudget;
pub use room::OutputRoom;
pub(crate) use turns::Turns;
pub(crate) use writer::stamped;

use self::{phase::RunPhase, writer::RunWriter};
use crate::{
    AgentError, AgentMessage, Held, Outcome, Principal, Reader,
    budget::{Holder, Reservation},
    calls::Hasher,
    outcome::{Ending, status},
    reader::ReplyBudget,
    scheduler::Passage,
};

/// How long a run's read waits for memory. It is long, since the task fails if the read does.
const MEMORY_WAIT: Duration = Duration::from_secs(600);

/// The run is over: its task was canceled, passed a limit or moved on. Pass it up with `?`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the run was stopped")]
pub struct Stopped;

/// An agent's work on one message.
///
/// Writes return before they are committed, so that many share a commit, and wait only when the
/// store falls behind. No caller sees anything uncommitted.
///
/// # Examples
///
/// ```
/// use a2ax_server::{Agent, AgentCard, AgentError, Outcome, Run};
///
/// struct Shout;
///
/// impl Agent for Shout {
///     fn card(&self) -> AgentCard {
///         a2ax_server::card("Shout", "Repeats each word loudly")
///     }
///
///     async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
///         run.progress("Taking a breath").await?;
///         let mut out = run.artifact("shout");
///         for word in run.text().split_inclusive(' ') {
///             // After a cancel this gives `Stopped`, and `?` ends the run.
///             out.write(word.to_uppercase()).await?;
///         }
///         out.finish("!").await?;
///         Ok(Outcome::done())
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), AgentError> {
/// let agent = a2ax_testkit::Harness::start(Shout)?;
/// assert_eq!(agent.client().send("good day").await?.answer(), "GOOD DAY!");
/// # Ok(())
/// # }
/// ```
pub struct Run(Box<RunInner>);

/// Boxed, because a future keeps a copy of its arguments for each `async fn` that they pass through.
struct RunInner {
    key: TaskKey,
    caller: Arc<Principal>,
    input: Arc<Input>,
    before: Arc<Snapshot>,
    origin: Origin,
    /// The trace headers that name the run's own span, if it has one.
    span_headers: Option<Box<HeaderMap>>,
    passage: Passage,
    /// Whether the host's rules refuse some answers to this agent's questions.
    is_guarded: bool,
    store: Arc<dyn Store>,
    replies: Arc<ReplyBudget>,
    writer: Arc<RunWriter>,
    /// Covers `input` and `before`.
    memory: Reservation,
    /// The ids of the artifacts that [`Run::relay`] has begun in this run.
    relayed_artifacts: Mutex<HashSet<String>>,
}

/// Why a run starts.
pub(crate) enum Origin {
    /// A message has just been accepted.
    Message {
        /// Whether the server made the context's id for it.
        opens_context: bool,
        trace_headers: HeaderMap,
    },
    /// The task had no run, and this server takes it over.
    Takeover,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Artifacts {
    Read,
    Skip,
}

impl Run {
    /// The verified caller. A resumed run may know only their id.
    pub fn caller(&self) -> &Principal {
        &self.0.caller
    }

    /// The tenant that the caller named, which is one of [`AgentOptions::tenants`](crate::AgentOptions::tenants).
    pub fn tenant(&self) -> Option<&str> {
        self.0.key.scope.tenant()
    }

    /// The message to work on.
    pub fn message(&self) -> &Message {
        &self.0.input.message
    }

    /// The message's text parts, one after another with a line break between.
    pub fn text(&self) -> String {
        self.message().text_as_lines()
    }

    /// The message together with its request's metadata, output modes and extensions.
    pub fn input(&self) -> &Input {
        &self.0.input
    }

    /// The request's `traceparent`, `tracestate` and `baggage`. No other header reaches an agent.
    ///
    /// If the server is [traced](crate::trace), they name this run's span as the parent, also in a resumed run.
    pub fn trace_headers(&self) -> &HeaderMap {
        static NONE: LazyLock<HeaderMap> = LazyLock::new(HeaderMap::new);
        match (&self.0.span_headers, &self.0.origin) {
            (Some(span_headers), _) => span_headers,
            (None, Origin::Message { trace_headers, .. }) => trace_headers,
            (None, Origin::Takeover) => &NONE,
        }
    }

    /// The task as it stood when this run began: empty for a new one, and with all that was
    /// committed for a resumed one.
    pub fn task(&self) -> &Task {
        &self.0.before.task
    }

    /// The task's messages before this one, oldest first, ending with the question that it answers.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Message> {
        let task = &self.0.before.task;
        if self.is_resumed() {
            // The history may hold this run's own message already, and what the agent said after it.
            let own = self.0.input.for_history();
            if let Some(end) = task.history.iter().rposition(|message| *message == own) {
                return task.history[..end].iter().chain(&None);
            }
        }
        task.history.iter().chain(&task.status.message)
    }

    /// Takes the message's content out of the run, so that its memory is free for other runs once the
    /// result is dropped. Call it when a long run has passed a large message on.
    ///
    /// Afterwards, rely only on the ids of [`Run::message`] and of the caller's messages in [`Run::task`].
    pub fn take_input(&mut self) -> Held<Arc<Input>> {
        input::take(&mut self.0)
    }

    /// Whether the message answers a pause, rather than opening the task.
    pub fn is_follow_up(&self) -> bool {
        self.history().next().is_some()
    }

    /// What the message decides, if it answers [`Outcome::confirm`]. Make the calls only on
    /// [`Decision::Approve`], which covers all of them. It has changed arguments, and there is a
    /// [`Decision::Allow`], only if the question accepted those. Anything else is a [`Decision::Deny`].
    pub fn decision(&self) -> Option<Decision> {
        Decision::of_answer_to(self.history().next_back()?, self.message())
    }

    /// Whether an earlier run on this message was cut off. See [`AgentOptions::resumes`](crate::AgentOptions::resumes).
    pub fn is_resumed(&self) -> bool {
        matches!(self.0.origin, Origin::Takeover)
    }

    /// Names the conversation for anything that you keep about it. Callers choose context ids, so
    /// two of them can have the same one; they never have the same key.
    pub fn context_key(&self) -> String {
        let mut hash = Hasher::of(&self.0.key.scope);
        hash.text(&self.0.before.task.context_id);
        format!("{:032x}", u128::from_be_bytes(hash.finish()))
    }

    /// One of this caller's tasks, such as one that the message refers to.
    pub async fn find_task(&self, id: &str) -> Result<Option<Snapshot>, AgentError> {
        let reader = self.reader();
        let key = self.0.key.scope.task(id);
        Ok(self.read_patiently(|| reader.load(&key)).await?.map(Arc::unwrap_or_clone))
    }

    fn reader(&self) -> Reader {
        let holder = Holder::Caller(self.0.key.scope.caller.clone());
        Reader::new(self.0.store.clone(), self.0.replies.clone(), holder).waiting(MEMORY_WAIT)
    }

    /// Up to `limit` other exchanges of this conversation, newest first, direct replies included.
    pub async fn conversation(&self, limit: usize) -> Result<Vec<Snapshot>, AgentError> {
        self.other_exchanges(limit, Artifacts::Read).await
    }

    async fn other_exchanges(&self, limit: usize, artifacts: Artifacts) -> Result<Vec<Snapshot>, AgentError> {
        let query = Query {
            context_id: Some(self.0.before.task.context_id.clone()),
            hidden: true,
            counted: false,
            artifacts: artifacts == Artifacts::Read,
            limit: limit.saturating_add(1),
            max_size: self.0.writer.max_task_bytes,
            ..Query::default()
        };
        let reader = self.reader();
        let found = self.read_patiently(|| reader.list(&self.0.key.scope, query.clone())).await?.tasks.into_iter();
        Ok(found.filter(|other| other.task.id != self.0.before.task.id).take(limit).collect())
    }

    /// Resolves when the run should stop. It then has five seconds to clean up before it is
    /// dropped, and nothing that it writes or returns counts.
    pub async fn stopped(&self) {
        self.0.writer.over().await;
    }

    /// Whether [`Run::stopped`] has resolved, for work that cannot await it.
    pub fn is_stopped(&self) -> bool {
        self.0.writer.phase().is_over()
    }

    /// Does `work`, but drops it as soon as the run should stop.
    pub fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Result<T, Stopped>> {
        // Boxed, because the future would otherwise hold room for `work` twice.
        let work = Box::pin(work);
        async {
            tokio::select! {
                biased;
                done = work => Ok(done),
                () = self.stopped() => Err(Stopped),
            }
        }
    }

    /// Gives the caller the task now. The run can then no longer reply without one, or refuse.
    pub fn accept(&self) {
        self.0.writer.accept();
    }

    /// Says how the work is going.
    pub async fn progress(&self, note: impl Into<AgentMessage>) -> Result<(), Stopped> {
        self.0.writer.write(Entry::Status(status(TaskState::Working, Some(note.into())))).await
    }

    /// Tells the caller that authorization is needed, and keeps running. The next write puts the
    /// task back to work. If the caller sends a message first, this run stops and another begins.
    pub async fn await_auth(&self, why: impl Into<AgentMessage>) -> Result<(), Stopped> {
        self.0.writer.write(Entry::Status(status(TaskState::AuthRequired, Some(why.into())))).await
    }

    /// Begins an artifact with this name.
    pub fn artifact(&self, name: impl Into<String>) -> ArtifactWriter {
        ArtifactWriter::new(self.0.writer.clone(), name.into())
    }

    /// An empty room in the server's memory. [Add](OutputRoom::add) to it before you read or build large
    /// output, and drop it once that is written. Many runs at once then take turns, within the server's limits.
    pub fn output_room(&self) -> OutputRoom {
        OutputRoom::new(self.0.writer.output.clone(), self.0.key.scope.caller.clone())
    }

    /// What the task's earlier runs last gave to [`Run::save`].
    pub fn checkpoint(&self) -> Option<&Json> {
        self.0.before.checkpoint.as_ref()
    }

    /// Stores private state for the task's later runs, in place of what was saved before, and waits until
    /// it is durable.
    pub async fn save(&self, state: impl Into<Json>) -> Result<(), Stopped> {
        self.0.writer.write(Entry::Checkpoint(state.into())).await?;
        self.flush().await
    }

    /// Waits until all that was written is durable.
    pub async fn flush(&self) -> Result<(), Stopped> {
        self.0.writer.flushed().await
    }

    /// Passes on another agent's event with its own message and artifact ids, flags and metadata.
    /// Gives the outcome to return if the event ends the turn, which auth-required does not.
    pub async fn relay(&self, event: Event) -> Result<Option<Outcome>, Stopped> {
        let mut update = match event {
            Event::Artifact(update) => return self.relay_artifact(update).await.map(|()| None),
            Event::Message(message) if self.0.writer.phase() == RunPhase::Opening => {
                return Ok(Some(Outcome::reply(message)));
            }
            Event::Message(message) => status(TaskState::Working, Some(message.into())),
            Event::Status(update) => update,
            Event::Task(task) => {
                for artifact in task.artifacts {
                    self.relay_artifact(ArtifactUpdate { artifact, ..ArtifactUpdate::default() }).await?;
                }
                StatusUpdate { status: task.status, metadata: task.metadata, ..StatusUpdate::default() }
            }
        };
        match update.status.state {
            TaskState::AuthRequired => {}
            state if state.is_settled() => return Ok(Some(Outcome::of(Ending::Settle(update)))),
            _ => update.status.state = TaskState::Working,
        }
        self.0.writer.write(Entry::Status(update)).await.map(|()| None)
    }

    fn relay_artifact(&self, mut update: ArtifactUpdate) -> impl Future<Output = Result<(), Stopped>> {
        // Strict clients drop a chunk that appends to nothing.
        let id = &update.artifact.artifact_id;
        if self.0.before.task.artifacts.by_id(id).is_none() && self.0.relayed_artifacts.lock().insert(id.clone()) {
            update.append = false;
        }
        self.0.writer.write(Entry::Artifact(update))
    }
}
