//! The mailbox of a task's actor: the commands that it takes, and the handle that sends them.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering},
};

use a2ax_client::Watch;
use a2ax_proto::{SendMessage, Task};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot, watch};

use super::actor::TaskActor;
use crate::{
    Approval, Decision, Error, Pause,
    approvals::DECIDING,
    cache::{Key, Slot},
    fleet::{Agent, Shared},
};

pub(crate) enum Command {
    /// Make sure that the cache has the task and that it is being watched.
    Open,
    /// Read the task afresh.
    Reload,
    /// Take over the watch that a send began.
    Follow(Box<Opened>),
    /// Watch the task until it settles, even without a handle.
    Recover,
    /// Something says that the task has changed.
    Wake,
    /// Its approval has changed in the ledger.
    Review,
    /// Decide the task's question.
    Answer(Box<Answer>),
}

/// A task that the agent has just named, with the watch that goes on from there.
pub(crate) struct Opened {
    pub task: Task,
    pub watch: Watch,
    /// The permit for one of the agent's streams, if the watch got one.
    pub stream: Option<OwnedSemaphorePermit>,
}

pub(crate) struct Answer {
    pub target: Target,
    /// Who the audit names.
    pub by: String,
    pub authority: Authority,
    pub decision: Decision,
    /// The settings of the send. Its message is replaced.
    pub envelope: SendMessage,
}

impl Answer {
    pub fn new(target: Target, by: &str, decision: Decision) -> Self {
        Self { target, by: by.to_owned(), authority: Authority::Full, decision, envelope: SendMessage::default() }
    }

    /// Answers with the message of `send`, and keeps its settings.
    pub fn reply(target: Target, by: &str, mut send: SendMessage) -> Self {
        let decision = Decision::Allow(std::mem::take(&mut send.message));
        Self { envelope: send, ..Self::new(target, by, decision) }
    }
}

/// What the one who decides may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Authority {
    /// A person or the application may do anything.
    Full,
    /// A model may answer a question and decline a tool call. It cannot overrule a denial, or pay.
    Model,
    /// The user has let the model approve tool calls too.
    TrustedModel,
}

/// The question that an answer is meant for.
pub(crate) enum Target {
    Approval(String),
    Pause(Pause),
}

/// What the task's handles wait on.
#[derive(Clone)]
pub(super) enum WaitState {
    Running,
    /// The task is paused, and the policy did not answer. This is the record of the pause.
    Paused(Arc<Approval>),
    Finished,
    Failed(Arc<Error>),
}

pub(super) struct Request {
    pub command: Command,
    pub done: Option<oneshot::Sender<Result<(), Error>>>,
    /// Keeps the actor running until it has carried the request out.
    pub handle: Arc<TaskActorHandle>,
}

/// Keeps the actor running for as long as it is held.
pub(crate) struct TaskActorHandle {
    pub(super) agent: Arc<Agent>,
    pub(super) slot: Arc<Slot>,
    pub(super) wait_state: watch::Receiver<WaitState>,
    requests: mpsc::UnboundedSender<Box<Request>>,
    /// Whether a [`Command::Wake`] is in the mailbox, so that a flood of pushes causes one read.
    pub(super) wake_is_queued: AtomicBool,
}

impl Shared {
    /// The handle of a task's actor, which is started if there is none.
    pub(crate) fn actor(self: &Arc<Self>, agent: Arc<Agent>, task_id: &str) -> Arc<TaskActorHandle> {
        let key = Key::task(&agent.name, task_id);
        let mut actors = self.actors.lock();
        if let Some(handle) = actors.get(&key).and_then(Weak::upgrade) {
            return handle;
        }
        let (requests, mailbox) = mpsc::unbounded_channel();
        let (state_sender, wait_state) = watch::channel(WaitState::Running);
        let slot = self.cache.slot(&key);
        let handle =
            Arc::new(TaskActorHandle { agent, slot, wait_state, requests, wake_is_queued: AtomicBool::default() });
        actors.insert(key, Arc::downgrade(&handle));
        // If the runtime has shut down, `spawn` drops the actor at once, and its `Drop` takes this lock.
        drop(actors);
        self.spawn(TaskActor::new(self.clone(), &handle, task_id, state_sender).run(mailbox));
        handle
    }

    pub(crate) fn existing_actor(&self, key: &Key) -> Option<Arc<TaskActorHandle>> {
        self.actors.lock().get(key)?.upgrade()
    }
}

impl TaskActorHandle {
    /// Sends a command and waits for its result. It is carried out even if the caller stops waiting.
    pub async fn ask(self: &Arc<Self>, command: Command) -> Result<(), Error> {
        // A policy opens a paused task without waiting. That task's actor may be waiting for this
        // policy, or for another that opens this one's task, and either would be a deadlock.
        let is_paused = || self.slot.read(|entry| entry.task.status.state.is_paused()) == Some(true);
        if matches!(command, Command::Open) && DECIDING.try_with(|_| is_paused()) == Ok(true) {
            self.tell(command);
            return Ok(());
        }
        self.check_for_deadlock()?;
        let (done, result) = oneshot::channel();
        self.send(command, Some(done));
        result.await.unwrap_or(Err(Error::Stopped))
    }

    /// Fails if the caller is the policy that is deciding on this task. The actor is waiting for
    /// that policy, so waiting for the actor would be a deadlock.
    pub fn check_for_deadlock(&self) -> Result<(), Error> {
        let is_this_task = |task: &Key| self.slot.read(|entry| Key::task(&self.agent.name, &entry.task.id) == *task);
        if DECIDING.try_with(is_this_task) == Ok(Some(true)) { Err(Error::Deciding) } else { Ok(()) }
    }

    /// Sends a command without waiting for it.
    pub fn tell(self: &Arc<Self>, command: Command) {
        self.send(command, None);
    }

    pub fn wake(self: &Arc<Self>) {
        let was_queued = self.wake_is_queued.swap(true, Ordering::AcqRel);
        if !was_queued {
            self.tell(Command::Wake);
        }
    }

    fn send(self: &Arc<Self>, command: Command, done: Option<oneshot::Sender<Result<(), Error>>>) {
        // If the actor has stopped, `done` is dropped with the request, and the waiter gets an error.
        let _ = self.requests.send(Box::new(Request { command, done, handle: self.clone() }));
    }
}
