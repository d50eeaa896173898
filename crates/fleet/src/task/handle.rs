//! The application's view of one task.

use std::{fmt, sync::Arc};

use a2ax_proto::{Artifact, ArtifactUpdate, Event, PushConfig, SendMessage, Task, TaskState};
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::mailbox::{Answer, Command, Target, TaskActorHandle, WaitState};
use crate::{
    Approval, ApprovalState, Decision, Error, Fleet, Pause, Updates,
    cache::{ArtifactCursor, Key, Snapshot, TaskCursor, TaskEntry},
};

/// Who the audit names for an answer given through a handle.
const APPLICATION: &str = "application";

/// A task, kept up to date for as long as any handle on it exists. Clones are cheap.
///
/// # Examples
///
/// ```
/// use a2ax_fleet::Fleet;
/// use a2ax_testkit::Script;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let agent = Script::new().ask("Which colour?").quote("ordered: ").in_process()?;
/// let fleet = Fleet::builder().client("shop", agent.client_builder()).build()?;
/// let task = fleet.send("shop", "buy a mug").await?.task().ok_or("no task")?;
///
/// assert_eq!(task.settled().await?.question().as_deref(), Some("Which colour?"));
/// task.respond("blue").await?;
/// assert_eq!(task.result().await?.answer(), "ordered: blue");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct TaskHandle {
    fleet: Fleet,
    actor: Arc<TaskActorHandle>,
}

/// What a subscriber finds in the cached task.
enum NextUpdate<T> {
    Item(T),
    NotYet,
    End,
}

/// The state of a stream of what `read` finds in a cached task.
struct Subscription<R> {
    task: TaskHandle,
    changed: watch::Receiver<()>,
    wait_state: watch::Receiver<WaitState>,
    read: R,
    /// Artifacts that were evicted before the first item are fetched again, once.
    may_refetch: bool,
}

impl TaskHandle {
    pub(crate) fn new(fleet: Fleet, actor: Arc<TaskActorHandle>) -> Self {
        Self { fleet, actor }
    }

    /// The agent's name.
    pub fn agent(&self) -> &str {
        &self.actor.agent.name
    }

    /// The task's id. It changes if the agent answers a response with a new task.
    pub fn id(&self) -> String {
        self.actor.slot.read(|entry| entry.task.id.clone()).unwrap_or_default()
    }

    /// The task's key in the cache.
    pub fn key(&self) -> Key {
        Key::task(self.agent(), &self.id())
    }

    /// Where the task stands now.
    pub fn state(&self) -> TaskState {
        self.actor.slot.read(|entry| entry.task.status.state).unwrap_or_default()
    }

    /// A copy of the task as it is cached now.
    pub fn snapshot(&self) -> Snapshot {
        self.actor.slot.state.lock().snapshot().unwrap_or_default()
    }

    /// The same with its artifacts detached: they are only named, so their size costs nothing.
    pub fn outline(&self) -> Snapshot {
        self.actor.slot.state.lock().outline().unwrap_or_default()
    }

    /// The record of the pause that the task is in, once the policy has decided.
    pub fn approval(&self) -> Option<Approval> {
        if let WaitState::Paused(record) = &*self.actor.wait_state.borrow() {
            Some(Approval::clone(record))
        } else {
            None
        }
    }

    /// The task, then each change until it ends, ready for [`Task::apply`]. A reader that falls
    /// behind gets the chunks that it missed as one, and may skip older statuses. If a response
    /// starts a new task, that comes as another [`Event::Task`].
    pub fn subscribe(&self) -> Updates<Result<Event, Error>> {
        let mut cursor = TaskCursor::default();
        self.follow(move |entry| {
            Ok(match cursor.next(entry)? {
                Some(event) => NextUpdate::Item(event),
                None if entry.task.status.state.is_terminal() => NextUpdate::End,
                None => NextUpdate::NotYet,
            })
        })
    }

    /// A signal now, and after any change to the task, its artifacts or its approval. It copies nothing, and changes
    /// that come before the next read are one. It gives an error, and ends, if the watch fails.
    pub fn changes(&self) -> Updates<Result<(), Error>> {
        let mut changed = self.actor.slot.changed.subscribe();
        changed.mark_changed();
        let start = (self.clone(), changed, self.actor.wait_state.clone());
        let changes = stream::try_unfold(start, |(task, mut changed, mut wait_state)| async move {
            tokio::select! {
                biased;
                _ = changed.changed() => {}
                changed = wait_state.changed() => changed.map_err(|_| Error::Stopped)?,
            }
            if let WaitState::Failed(error) = &*wait_state.borrow_and_update() {
                return Err(Error::clone(error));
            }
            Ok(Some(((), (task, changed, wait_state))))
        });
        changes.boxed()
    }

    /// One artifact as it grows: all of it so far, then each chunk, until it is whole or the task
    /// ends. It need not exist yet.
    pub fn read_artifact(&self, id: &str) -> Updates<Result<ArtifactUpdate, Error>> {
        let id = id.to_owned();
        let mut cursor = ArtifactCursor::default();
        self.follow(move |entry| {
            let mut is_complete = entry.task.status.state.is_terminal();
            if let Some(position) = entry.task.artifacts.position(&id) {
                if let Some(chunk) = cursor.next(entry, position)? {
                    return Ok(NextUpdate::Item(chunk));
                }
                is_complete |= entry.artifact_meta[position].whole;
            }
            Ok(if is_complete { NextUpdate::End } else { NextUpdate::NotYet })
        })
    }

    /// Waits until the task has completed, through any pauses, and gives it whole.
    ///
    /// # Errors
    ///
    /// - [`Error::Ended`] if the task ends any other way.
    /// - [`Error::Denied`] if its question expires, or gets a denial that cannot be sent to the agent.
    /// - [`Error::Call`] if the agent stays out of reach. [`refresh`](Self::refresh) goes on from there.
    pub async fn result(&self) -> Result<Task, Error> {
        let wait_state = self.wait_for(|record| record.state == ApprovalState::Denied).await?;
        if let WaitState::Paused(denied) = wait_state {
            return Err(Error::Denied(Box::new(Approval::clone(&denied))));
        }
        let task = self.whole().await?;
        if task.status.state == TaskState::Completed { Ok(task) } else { Err(Error::Ended(Arc::new(task))) }
    }

    /// Waits until the task has ended in any way, or is in a pause that the policy did not answer.
    pub async fn settled(&self) -> Result<Task, Error> {
        self.wait_for(|_| true).await?;
        self.whole().await
    }

    /// Decides the question that the task is asking now. Returns once the agent has the decision, or
    /// once a denial that sends nothing is recorded.
    ///
    /// # Errors
    ///
    /// - [`Error::NotPaused`] if the task asks nothing, and [`Error::NotOpen`] if somebody else decided first.
    /// - [`Error::CannotDecide`] if the decision cannot be said in the agent's terms.
    /// - [`Error::ResumeFailed`] if the answer did not arrive, and [`Error::ResumeUnknown`] if it may have.
    pub async fn decide(&self, decision: Decision) -> Result<(), Error> {
        self.decide_as(APPLICATION, decision).await
    }

    /// The same, with `by` as the name in the audit.
    pub async fn decide_as(&self, by: &str, decision: Decision) -> Result<(), Error> {
        self.decide_on(self.pause(), by, decision).await
    }

    /// The same for a question that was shown earlier. [`Error::NotOpen`] if the task asks another by now.
    pub async fn decide_on(&self, pause: Pause, by: &str, decision: Decision) -> Result<(), Error> {
        self.answer(Answer::new(Target::Pause(pause), by, decision)).await
    }

    /// Answers the question that the task is asking now, through the same broker and audit as an
    /// approval. It is [`decide`](Self::decide) with [`Decision::Allow`], and has the same errors.
    pub async fn respond(&self, message: impl Into<SendMessage>) -> Result<(), Error> {
        self.respond_as(APPLICATION, message).await
    }

    /// The same, with `by` as the name in the audit.
    pub async fn respond_as(&self, by: &str, message: impl Into<SendMessage>) -> Result<(), Error> {
        self.respond_to(self.pause(), by, message).await
    }

    /// The same for a question that was shown earlier. [`Error::NotOpen`] if the task asks another by now.
    pub async fn respond_to(&self, pause: Pause, by: &str, message: impl Into<SendMessage>) -> Result<(), Error> {
        self.answer(Answer::reply(Target::Pause(pause), by, message.into())).await
    }

    fn pause(&self) -> Pause {
        self.actor.slot.read(|entry| Pause::of(&entry.task)).unwrap_or_default()
    }

    pub(crate) async fn answer(&self, answer: Answer) -> Result<(), Error> {
        let state = self.state();
        if !state.is_paused() {
            return Err(Error::NotPaused(state));
        }
        self.actor.ask(Command::Answer(Box::new(answer))).await
    }

    /// Cancels the task, and gives the state that it is in afterwards. A task that has ended
    /// already is no error, and keeps its state.
    pub async fn cancel(&self) -> Result<TaskState, Error> {
        if self.state().is_terminal() {
            return Ok(self.state());
        }
        self.actor.check_for_deadlock()?;
        let canceled = self.client().cancel_task(self.id()).await;
        self.refresh().await?;
        match canceled {
            // agno 3.1 grants a cancel at once, and stores it only when its run next looks.
            Ok(granted) if !self.state().is_terminal() => Ok(granted.status.state),
            Err(error) if !self.state().is_terminal() => Err(error.into()),
            _ => Ok(self.state()),
        }
    }

    /// Reads the task again. This also brings back evicted artifacts, and restarts a watch that failed.
    pub async fn refresh(&self) -> Result<(), Error> {
        self.actor.ask(Command::Reload).await
    }

    /// A copy of one artifact, fetched from the agent if it was evicted. `None` if the task has
    /// no such artifact.
    pub async fn artifact(&self, id: &str) -> Result<Option<Artifact>, Error> {
        if let Some(cached) = self.actor.slot.state.lock().artifact(id) {
            return Ok(Some(cached.clone()));
        }
        if self.actor.slot.read(|entry| entry.task.artifacts.position(id)).flatten().is_none() {
            return Ok(None);
        }
        let stored = self.client().get_task(self.id()).await?.artifacts;
        match stored.into_iter().find(|artifact| artifact.artifact_id == id) {
            Some(artifact) => Ok(Some(artifact)),
            None => Err(Error::Evicted(id.to_owned())),
        }
    }

    /// Moves an artifact out of the cache, without a copy. `None` if it is not there.
    pub fn detach_artifact(&self, id: &str) -> Option<Artifact> {
        self.fleet.cache().evict(&self.actor.slot, Some(id)).pop()
    }

    /// Frees the content of all its artifacts.
    pub fn evict_artifacts(&self) {
        self.fleet.cache().evict(&self.actor.slot, None);
    }

    /// Asks the agent to post this task's events to a webhook. With an id in the config, the
    /// request is safe to repeat, and is retried.
    pub async fn register_push(&self, config: PushConfig) -> Result<PushConfig, Error> {
        Ok(self.client().create_push_config(PushConfig { task_id: Some(self.id()), ..config }).await?)
    }

    fn client(&self) -> a2ax_client::Client {
        self.fleet.shared.current(&self.actor.agent).client.clone()
    }

    /// The task with every artifact, in order. Evicted ones are fetched from the agent.
    async fn whole(&self) -> Result<Task, Error> {
        let copy = |entry: &TaskEntry| {
            let evicted = Vec::from_iter(entry.artifact_meta.iter().map(|meta| meta.evicted));
            (entry.task.clone(), evicted)
        };
        let (mut task, evicted) = self.actor.slot.read(copy).ok_or(Error::Stopped)?;
        if !evicted.contains(&true) {
            return Ok(task);
        }
        let stored = self.client().get_task(&task.id).await?.artifacts;
        for (cached, is_evicted) in std::mem::take(&mut task.artifacts).into_iter().zip(evicted) {
            let artifact = if is_evicted {
                stored.by_id(&cached.artifact_id).cloned().ok_or(Error::Evicted(cached.artifact_id))?
            } else {
                cached
            };
            task.artifacts.push(artifact);
        }
        Ok(task)
    }

    /// Waits for the task to finish, or for a pause whose record `ends_wait`.
    async fn wait_for(&self, ends_wait: impl Fn(&Approval) -> bool) -> Result<WaitState, Error> {
        self.actor.check_for_deadlock()?;
        let mut wait_state = self.actor.wait_state.clone();
        let is_over = |wait_state: &WaitState| match wait_state {
            WaitState::Running => false,
            WaitState::Paused(record) => ends_wait(record),
            WaitState::Finished | WaitState::Failed(_) => true,
        };
        match wait_state.wait_for(is_over).await.map_err(|_| Error::Stopped)?.clone() {
            WaitState::Failed(error) => Err(Error::clone(&error)),
            over => Ok(over),
        }
    }

    /// A stream of what `read` finds in the cached task, which is asked again after each change.
    fn follow<T: Send + 'static>(
        &self,
        read: impl FnMut(&TaskEntry) -> Result<NextUpdate<T>, Error> + Send + 'static,
    ) -> Updates<Result<T, Error>> {
        let subscription = Subscription {
            task: self.clone(),
            changed: self.actor.slot.changed.subscribe(),
            wait_state: self.actor.wait_state.clone(),
            read,
            may_refetch: true,
        };
        let items = stream::try_unfold(subscription, |mut subscription| async move {
            let item = subscription.next().await?;
            Ok(item.map(|item| (item, subscription)))
        });
        items.boxed()
    }
}

impl<T, R: FnMut(&TaskEntry) -> Result<NextUpdate<T>, Error>> Subscription<R> {
    async fn next(&mut self) -> Result<Option<T>, Error> {
        loop {
            // The failure is read before the task, so that all that came before it is delivered first.
            let failure = match &*self.wait_state.borrow_and_update() {
                WaitState::Failed(error) => Some(Error::clone(error)),
                _ => None,
            };
            match self.task.actor.slot.read(&mut self.read).ok_or(Error::Stopped)? {
                Ok(NextUpdate::Item(item)) => {
                    self.may_refetch = false;
                    return Ok(Some(item));
                }
                Ok(NextUpdate::End) => return Ok(None),
                Ok(NextUpdate::NotYet) => {}
                Err(Error::Evicted(_)) if self.may_refetch => {
                    self.may_refetch = false;
                    self.task.refresh().await?;
                    continue;
                }
                Err(error) => return Err(error),
            }
            if let Some(error) = failure {
                return Err(error);
            }
            tokio::select! {
                _ = self.changed.changed() => {}
                changed = self.wait_state.changed() => changed.map_err(|_| Error::Stopped)?,
            }
        }
    }
}

impl fmt::Debug for TaskHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle")
            .field("agent", &self.agent())
            .field("id", &self.id())
            .field("state", &self.state())
            .finish()
    }
}
