//! The way to a task's actor, and what can be said over it.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering},
};

use a2ax_client::Watch;
use a2ax_proto::{SendMessage, Task};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot, watch};

use super::actor::TaskActor;
use crate::{
    Approval, Error, Pause,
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
    Follow(Opened),
    /// Watch the task until it settles, even without a handle.
    Recover,
    /// Something says that the task has changed.
    Wake,
    /// Its approval has changed in the ledger.
    Review,
    /// Resume the task.
    Answer(Answer),
}

pub(crate) struct Opened {
    pub task: Task,
    pub watch: Watch,
    pub stream: Option<OwnedSemaphorePermit>,
}

pub(crate) struct Answer {
    pub target: Target,
    pub by: String,
    pub send: SendMessage,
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
    /// The policy has had its say, and this is the record.
    Paused(Arc<Approval>),
    Finished,
    Failed(Arc<Error>),
}

pub(super) struct Request {
    pub command: Command,
    pub done: Option<oneshot::Sender<Result<(), Error>>>,
    /// Keeps the actor running until it has carried the request out.
    pub actor: Arc<TaskActorHandle>,
}

/// Keeps the actor running for as long as it is held.
pub(crate) struct TaskActorHandle {
    pub(super) agent: Arc<Agent>,
    pub(super) slot: Arc<Slot>,
    pub(super) wait_state: watch::Receiver<WaitState>,
    requests: mpsc::UnboundedSender<Box<Request>>,
    /// Whether a [`Command::Wake`] is waiting, so that a flood of pushes is one order.
    pub(super) waking: AtomicBool,
}

pub(crate) type WeakActorHandle = Weak<TaskActorHandle>;

impl Shared {
    /// The actor to a task's actor, which is started if there is none.
    pub(crate) fn actor(self: &Arc<Self>, agent: Arc<Agent>, task_id: &str) -> Arc<TaskActorHandle> {
        let key = Key::task(&agent.name, task_id);
        let mut actors = self.actors.lock();
        if let Some(actor) = actors.get(&key).and_then(Weak::upgrade) {
            return actor;
        }
        let ((requests, inbox), (stand, wait_state)) = (mpsc::unbounded_channel(), watch::channel(WaitState::Running));
        let actor = Arc::new(TaskActorHandle {
            agent,
            slot: self.cache.slot(&key),
            wait_state,
            requests,
            waking: false.into(),
        });
        actors.insert(key, Arc::downgrade(&actor));
        drop(actors);
        self.spawn(TaskActor::new(self.clone(), &actor, task_id, stand).run(inbox));
        actor
    }

    pub(crate) fn existing_actor(&self, key: &Key) -> Option<Arc<TaskActorHandle>> {
        self.actors.lock().get(key)?.upgrade()
    }
}

impl TaskActorHandle {
    /// Gives an request and waits for it. It is carried out even if the caller stops waiting.
    pub async fn ask(self: &Arc<Self>, command: Command) -> Result<(), Error> {
        // A paused task's actor may be waiting for a policy, this one or one that waits for this one.
        let is_paused = || self.slot.read(|entry| entry.task.status.state.is_paused()) == Some(true);
        if matches!(command, Command::Open) && DECIDING.try_with(|_| is_paused()) == Ok(true) {
            self.tell(command);
            return Ok(());
        }
        self.refuse_own_policy()?;
        let (done, result) = oneshot::channel();
        self.request(command, Some(done));
        result.await.unwrap_or(Err(Error::Stopped))
    }

    /// The actor waits for the policy, so the policy cannot wait for the actor.
    pub fn refuse_own_policy(&self) -> Result<(), Error> {
        let is_own = |task: &Key| self.slot.read(|entry| Key::task(&self.agent.name, &entry.task.id) == *task);
        if DECIDING.try_with(is_own) == Ok(Some(true)) { Err(Error::Deciding) } else { Ok(()) }
    }

    pub fn tell(self: &Arc<Self>, command: Command) {
        self.request(command, None);
    }

    pub fn wake(self: &Arc<Self>) {
        if !self.waking.swap(true, Ordering::AcqRel) {
            self.tell(Command::Wake);
        }
    }

    fn request(self: &Arc<Self>, command: Command, done: Option<oneshot::Sender<Result<(), Error>>>) {
        // If the actor has stopped, `done` is dropped, which says so.
        let _ = self.requests.send(Box::new(Request { command, done, actor: self.clone() }));
    }
}
