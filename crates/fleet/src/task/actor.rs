//! The actor that watches one task into the cache for as long as somebody needs it.

use std::{
    future::pending,
    sync::{Arc, Weak, atomic::Ordering},
    time::Duration,
};

use a2ax_client::{
    Backoff, Watch,
    rt::{Instant, sleep_until},
    watch::Position,
};
use a2ax_proto::{ErrorKind, Event, TaskState, approval::ignored_calls};
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};

use super::{
    mailbox::{Command, Opened, Request, TaskActorHandle, WaitState},
    policy::Undelivered,
};
use crate::{
    Error, Pause,
    approvals::reconcile::Seen,
    cache::{Key, Slot},
    fleet::{Agent, Shared, WatchUntil},
    timeline::Kind,
};

/// How many times a task without a handle is read again after a failure. One with an open prompt has no limit.
const MAX_RETRIES: u32 = 10;
pub(super) const FIRST_RETRY: Duration = Duration::from_secs(1);
pub(super) const SLOWEST_RETRY: Duration = Duration::from_secs(60);

pub(super) struct TaskActor {
    pub shared: Arc<Shared>,
    pub agent: Arc<Agent>,
    pub task_id: String,
    pub slot: Arc<Slot>,
    pub wait_state: watch::Sender<WaitState>,
    own_handle: Weak<TaskActorHandle>,
    /// The actor holds its own handle while `keep_alive` has a reason, which keeps its mailbox open.
    self_reference: Option<Arc<TaskActorHandle>>,
    pub keep_alive: KeepAlive,
    watching: Option<Watching>,
    position: Position,
    /// The task's state when the ledger was last brought up to date.
    recorded_state: Option<TaskState>,
    /// When to review the approval, or to retry.
    pub alarm: Option<Instant>,
    /// How many times in a row the task could not be read.
    failures: u32,
    backoff: Backoff,
    /// How many answers in a row the policy has given.
    pub automatic_answers: u32,
    /// Whether the policy has been asked again about an answer that another process could not deliver.
    pub has_taken_up: bool,
    /// The revision of the newest artifact that holds a question, and the pause that it belongs to.
    pub asked_in: Option<(u64, Pause)>,
    /// Boxed, as few actors have one.
    pub undelivered: Option<Box<Undelivered>>,
    /// The payment that was last signed for this task.
    #[cfg(feature = "x402")]
    pub signed: Option<Box<super::pay::Signed>>,
}

struct Watching {
    watch: Watch,
    /// A watch that follows a message from this fleet ends at the first new pause. Others go on through pauses.
    until: WatchUntil,
    _stream: Option<OwnedSemaphorePermit>,
}

/// Why the task is watched even without a handle.
#[derive(Default)]
pub(super) struct KeepAlive {
    /// Its prompt must be withdrawn if the task moves on.
    pub open_prompt: bool,
    /// It was resumed or recovered, and may ask a question.
    pub until_settled: bool,
    /// A push notification came, and the task has not been read since.
    pub unread_push: bool,
}

impl TaskActor {
    pub fn new(
        shared: Arc<Shared>,
        handle: &Arc<TaskActorHandle>,
        task_id: &str,
        wait_state: watch::Sender<WaitState>,
    ) -> Self {
        Self {
            shared,
            agent: handle.agent.clone(),
            task_id: task_id.to_owned(),
            slot: handle.slot.clone(),
            wait_state,
            own_handle: Arc::downgrade(handle),
            self_reference: None,
            keep_alive: KeepAlive::default(),
            watching: None,
            position: Position::default(),
            recorded_state: None,
            alarm: None,
            failures: 0,
            backoff: Backoff::doubling(FIRST_RETRY, SLOWEST_RETRY),
            automatic_answers: 0,
            has_taken_up: false,
            asked_in: None,
            undelivered: None,
            #[cfg(feature = "x402")]
            signed: None,
        }
    }

    pub async fn run(mut self, mut mailbox: mpsc::UnboundedReceiver<Box<Request>>) {
        // The task's previous actor may still be running, since it stops only when it sees its mailbox close.
        let slot = self.slot.clone();
        let _only_writer = slot.writer.lock().await;
        // Each step's future is boxed so that this one stays small. Thousands of actors may be idle at once.
        loop {
            let next_event = async {
                match &mut self.watching {
                    Some(watching) => watching.watch.next().await,
                    None => pending().await,
                }
            };
            let alarm = async {
                match self.alarm {
                    Some(deadline) => sleep_until(deadline).await,
                    None => pending().await,
                }
            };
            let result = tokio::select! {
                biased;
                request = mailbox.recv() => {
                    let Some(request) = request else { return };
                    Box::pin(self.on_request(*request)).await;
                    Ok(())
                }
                event = next_event => Box::pin(self.on_event(event)).await,
                () = alarm => Box::pin(self.on_alarm()).await,
            };
            if let Err(error) = result {
                Box::pin(self.fail(error)).await;
            }
            self.update_liveness();
        }
    }

    async fn on_request(&mut self, Request { command, done, handle }: Request) {
        self.agent = self.shared.current(&self.agent);
        let is_answer = matches!(command, Command::Answer(_));
        let result = match command {
            Command::Open => self.open().await,
            Command::Reload => self.reload(Seen::Read).await,
            Command::Follow(opened) => self.follow(*opened).await,
            Command::Recover => {
                self.keep_alive.until_settled = true;
                self.open().await
            }
            Command::Wake => {
                handle.wake_is_queued.store(false, Ordering::Release);
                self.wake().await
            }
            Command::Review => self.review().await,
            Command::Answer(answer) => self.answer(*answer).await,
        };
        // Only the sender hears of a refused answer, or of a failed read while an earlier watch still runs.
        if let Err(error) = &result
            && !is_answer
            && self.watching.is_none()
        {
            self.fail(error.clone()).await;
        }
        self.update_liveness();
        if let Some(done) = done {
            let _ = done.send(result);
        }
    }

    async fn open(&mut self) -> Result<(), Error> {
        let is_invalidated = self.slot.state.lock().invalidated;
        if is_invalidated {
            return self.reload(Seen::Read).await;
        }
        if self.watching.is_some() {
            return Ok(());
        }
        if self.state().is_terminal() { self.on_state(Seen::Read).await } else { self.reload(Seen::Read).await }
    }

    async fn wake(&mut self) -> Result<(), Error> {
        if let Some(watching) = &self.watching {
            watching.watch.waker().wake();
            return Ok(());
        }
        self.keep_alive.unread_push = true;
        self.open().await?;
        self.keep_alive.unread_push = false;
        Ok(())
    }

    /// Reads the task and watches it from there.
    pub async fn reload(&mut self, seen: Seen) -> Result<(), Error> {
        let (options, stream) = self.shared.watch_options(&self.agent, WatchUntil::Ended);
        let mut watch = options.task(&self.agent.client, self.task_id.clone());
        let opening = watch.next().await?.ok_or(Error::Stopped)?;
        self.start_watching(watch, WatchUntil::Ended, stream);
        self.write(opening);
        self.on_state(seen).await
    }

    /// Takes over the watch that a message began.
    pub async fn follow(&mut self, Opened { task, watch, stream }: Opened) -> Result<(), Error> {
        self.start_watching(watch, WatchUntil::Settled, stream);
        self.write(Event::Task(task));
        self.on_state(Seen::Read).await
    }

    fn start_watching(&mut self, watch: Watch, until: WatchUntil, stream: Option<OwnedSemaphorePermit>) {
        self.watching = Some(Watching { watch, until, _stream: stream });
        self.failures = 0;
        self.backoff.reset();
        self.keep_alive.unread_push = false;
    }

    async fn on_event(&mut self, event: Result<Option<Event>, a2ax_client::Error>) -> Result<(), Error> {
        let Some(event) = event? else {
            // The turn has ended. If it did so in a pause, that is a new question.
            self.watching = None;
            if !self.position.state().is_terminal() {
                let (options, stream) = self.shared.watch_options(&self.agent, WatchUntil::Ended);
                let watch = options.resume(&self.agent.client, self.position.clone());
                self.start_watching(watch, WatchUntil::Ended, stream);
            }
            return self.on_state(Seen::AfterTurn).await;
        };
        let has_status = event.status().is_some();
        self.write(event);
        if has_status { self.on_state(Seen::Read).await } else { Ok(()) }
    }

    /// Writes an event to the cache, and puts any new artifacts and state on the timeline.
    pub fn write(&mut self, event: Event) {
        let before = self.slot.read(|entry| (Some(entry.task.status.state), entry.task.artifacts.len()));
        let (state_before, artifacts_before) = before.unwrap_or_default();
        self.position.advance(&event);
        self.shared.cache.write_task(&self.slot, event);
        // The entries are collected first, so that the timeline's subscribers do not run under the slot's lock.
        let mut changes = Vec::new();
        self.slot.read(|entry| {
            for new in entry.task.artifacts.iter().skip(artifacts_before) {
                changes.push(Kind::Artifact { artifact_id: new.artifact_id.clone() });
            }
            let state = entry.task.status.state;
            if state_before != Some(state) {
                changes.push(Kind::TaskStatus { state });
            }
        });
        for kind in changes {
            self.shared.timeline.record(&self.agent.name, Some(&self.task_id), kind);
        }
    }

    /// Brings the ledger, the prompt and the handles in line with the cached task.
    async fn on_state(&mut self, seen: Seen) -> Result<(), Error> {
        let state = self.state();
        // Within a turn, a pause may still be the one that was answered. Only one at the turn's end is surely new.
        if state.is_paused() && self.is_in_turn() {
            self.wait_state.send_replace(WaitState::Running);
            return Ok(());
        }
        self.record_state(state).await?;
        let ignored = self.slot.read(|entry| ignored_calls(&entry.task)).unwrap_or_default();
        Box::pin(self.shared.broker.audit_ignored(&self.agent.name, &self.task_id, ignored)).await?;
        if state.is_paused() {
            return self.on_pause(seen).await;
        }
        self.alarm = None;
        self.undelivered = None;
        if state.is_terminal() {
            self.watching = None;
            self.keep_alive = KeepAlive::default();
            self.wait_state.send_replace(WaitState::Finished);
        } else {
            self.wait_state.send_replace(WaitState::Running);
        }
        Ok(())
    }

    async fn record_state(&mut self, state: TaskState) -> Result<(), Error> {
        // Each write is an fsync, so the step from "submitted" to "working" is skipped.
        let is_worth_a_write = state.is_settled() || self.recorded_state.is_none_or(TaskState::is_paused);
        if self.recorded_state != Some(state) && is_worth_a_write {
            self.shared.broker.ledger.update(&self.agent.name, &self.task_id, state).await?;
            if !state.is_paused() {
                self.close_prompt(Seen::Read).await?;
            }
        }
        self.recorded_state = Some(state);
        Ok(())
    }

    fn state(&self) -> TaskState {
        self.slot.read(|entry| entry.task.status.state).unwrap_or_default()
    }

    /// Whether it is following a message that this fleet sent.
    pub fn is_in_turn(&self) -> bool {
        self.watching.as_ref().is_some_and(|watching| watching.until == WatchUntil::Settled)
    }

    async fn on_alarm(&mut self) -> Result<(), Error> {
        self.alarm = None;
        if self.undelivered.as_ref().is_some_and(|undelivered| undelivered.next_try <= Instant::now()) {
            return self.redeliver().await;
        }
        if self.watching.is_some() { self.review().await } else { self.reload(Seen::Read).await }
    }

    /// Stops watching. The cached task stays, and a retry or the next request may start again.
    async fn fail(&mut self, error: Error) {
        self.watching = None;
        self.alarm = None;
        self.failures += 1;
        let delay = self.backoff.next_delay();
        if matches!(&error, Error::Call(cause) if cause.kind() == Some(ErrorKind::TaskNotFound)) {
            self.forget().await;
        }
        let is_transient = match &error {
            Error::Call(cause) => cause.is_transient() || cause.may_have_run(),
            Error::Ledger(_) => true,
            _ => false,
        };
        let has_retries_left = self.keep_alive.open_prompt || (self.keep_alive.any() && self.failures <= MAX_RETRIES);
        if is_transient && has_retries_left {
            self.agent.health.retrying(self.failures, delay, error.to_string());
            self.alarm = Some(Instant::now() + delay);
        } else {
            self.keep_alive = KeepAlive::default();
        }
        self.wait_state.send_replace(WaitState::Failed(Arc::new(error)));
    }

    /// Removes from the ledger a task that the agent no longer has.
    async fn forget(&mut self) {
        let closed = self.close_prompt(Seen::Gone("the agent no longer has the task")).await;
        let forgotten = self.shared.broker.ledger.forget(&self.agent.name, &self.task_id).await;
        if let Err(error) = closed.and(forgotten.map_err(Error::from)) {
            tracing::warn!(task_id = self.task_id, "a task that is gone stays in the ledger: {error}");
        }
    }

    /// Holds or releases its own handle, and tells the cache whether the task is being watched.
    fn update_liveness(&mut self) {
        self.self_reference = if self.keep_alive.any() { self.own_handle.upgrade() } else { None };
        self.slot.state.lock().is_watched = self.watching.is_some();
    }

    /// Goes on as the actor of the task that took this one's place.
    pub fn move_to(&mut self, task_id: &str) {
        let from = Key::task(&self.agent.name, &self.task_id);
        let to = Key::task(&self.agent.name, task_id);
        let mut actors = self.shared.actors.lock();
        actors.remove(&from);
        actors.insert(to.clone(), self.own_handle.clone());
        self.shared.cache.rekey(&from, to);
        self.task_id = task_id.to_owned();
        self.recorded_state = None;
    }
}

impl KeepAlive {
    fn any(&self) -> bool {
        self.open_prompt || self.until_settled || self.unread_push
    }
}

impl Drop for TaskActor {
    fn drop(&mut self) {
        self.slot.state.lock().is_watched = false;
        let key = Key::task(&self.agent.name, &self.task_id);
        let mut actors = self.shared.actors.lock();
        // A new actor for the same task may have taken the entry already.
        if actors.get(&key).is_some_and(|handle| handle.ptr_eq(&self.own_handle)) {
            actors.remove(&key);
        }
    }
}
