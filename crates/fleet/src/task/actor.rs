//! Watches one task into the cache for as long as somebody needs it.

use std::{
    future::pending,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use a2ax_client::{
    Watch,
    rt::{Instant, sleep_until},
    watch::Position,
};
use a2ax_proto::{ErrorKind, Event, TaskState};
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};

use super::mailbox::{Command, Opened, Request, TaskActorHandle, WaitState, WeakActorHandle};
use crate::{
    Error,
    cache::{Key, Slot},
    fleet::{Agent, Shared},
    timeline::Kind,
};

/// How often a task that nobody holds is tried again, unless its question is open.
const RETRIES: u32 = 10;
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

pub(super) struct TaskActor {
    pub shared: Arc<Shared>,
    pub agent: Arc<Agent>,
    pub task_id: String,
    pub slot: Arc<Slot>,
    pub wait_state: watch::Sender<WaitState>,
    actor: WeakActorHandle,
    /// Its own hold on the actor, while [`KeepAlive`] has a reason.
    hold: Option<Arc<TaskActorHandle>>,
    pub keep_alive: KeepAlive,
    watching: Option<Watching>,
    position: Position,
    /// The state that the ledger was last told.
    noted: Option<TaskState>,
    /// When to look at the approval again, or to retry.
    pub alarm: Option<Instant>,
    failures: u32,
    /// How many answers in a row the policy has given.
    pub automatic_answers: u32,
}

struct Watching {
    watch: Watch,
    /// Whether it follows a message sent from here, and so ends at the first new pause. Other
    /// watches go on through pauses.
    is_turn: bool,
    _stream: Option<OwnedSemaphorePermit>,
}

/// Why the task is watched even without a handle.
#[derive(Default)]
pub(super) struct KeepAlive {
    /// A prompt must leave when its task moves on.
    pub open_prompt: bool,
    /// A task that was resumed or recovered may ask a question.
    pub until_settled: bool,
    pub unread_push: bool,
}

impl TaskActor {
    pub fn new(
        shared: Arc<Shared>,
        actor: &Arc<TaskActorHandle>,
        task_id: &str,
        wait_state: watch::Sender<WaitState>,
    ) -> Self {
        Self {
            shared,
            agent: actor.agent.clone(),
            task_id: task_id.to_owned(),
            slot: actor.slot.clone(),
            wait_state,
            actor: Arc::downgrade(actor),
            hold: None,
            keep_alive: KeepAlive::default(),
            watching: None,
            position: Position::default(),
            noted: None,
            alarm: None,
            failures: 0,
            automatic_answers: 0,
        }
    }

    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Box<Request>>) {
        // The actor before this one may not have noticed yet that it is no longer needed.
        let slot = self.slot.clone();
        let _only_writer = slot.writer.lock().await;
        // The steps are boxed, so that a waiting actor holds no room for them.
        loop {
            let next_event = async {
                match &mut self.watching {
                    Some(watching) => watching.watch.next().await,
                    None => pending().await,
                }
            };
            let result = tokio::select! {
                biased;
                request = requests.recv() => match request {
                    Some(request) => Box::pin(self.handle(*request)).await,
                    None => return,
                },
                event = next_event => Box::pin(self.on_event(event)).await,
                () = sleep_until(self.alarm.unwrap_or_else(Instant::now)), if self.alarm.is_some() => Box::pin(self.on_alarm()).await,
            };
            if let Err(error) = result {
                Box::pin(self.fail(error)).await;
            }
            self.update_hold();
        }
    }

    async fn handle(&mut self, Request { command, done, actor }: Request) -> Result<(), Error> {
        self.agent = self.shared.current(&self.agent);
        let is_answer = matches!(command, Command::Answer(_));
        let result = match command {
            Command::Open => self.open().await,
            Command::Reload => self.reload(false).await,
            Command::Follow(opened) => self.follow(opened).await,
            Command::Recover => {
                self.keep_alive.until_settled = true;
                self.open().await
            }
            Command::Wake => {
                actor.waking.store(false, Ordering::Release);
                self.wake().await
            }
            Command::Review => self.review().await,
            Command::Answer(answer) => self.answer(answer).await,
        };
        // A failure to read leaves a watch that was running as it is; a refused answer changes nothing.
        let fatal = result.clone().err().filter(|_| !is_answer && self.watching.is_none());
        if let Some(error) = fatal {
            self.fail(error).await;
        }
        self.update_hold();
        done.into_iter().zip([result]).for_each(|(done, result)| drop(done.send(result)));
        Ok(())
    }

    async fn open(&mut self) -> Result<(), Error> {
        let (is_cached, is_stale) = {
            let state = self.slot.state.lock();
            (state.task().is_some_and(|entry| entry.task.status.state.is_terminal()), state.invalidated)
        };
        match (&self.watching, is_stale) {
            (Some(_), false) => Ok(()),
            (None, false) if is_cached => self.on_state(false).await,
            _ => self.reload(false).await,
        }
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

    /// Reads the task and watches it from there. `fresh` says that a pause is known to be a new one.
    pub async fn reload(&mut self, fresh: bool) -> Result<(), Error> {
        let (options, stream) = self.shared.watch_options(&self.agent, true);
        let mut watch = options.task(&self.agent.client, self.task_id.clone());
        let opening = watch.next().await?.ok_or(Error::Stopped)?;
        self.watch(watch, false, stream);
        self.write(opening);
        self.on_state(fresh).await
    }

    pub async fn follow(&mut self, Opened { task, watch, stream }: Opened) -> Result<(), Error> {
        self.watch(watch, true, stream);
        self.write(Event::Task(task));
        self.on_state(false).await
    }

    fn watch(&mut self, watch: Watch, is_turn: bool, stream: Option<OwnedSemaphorePermit>) {
        self.watching = Some(Watching { watch, is_turn, _stream: stream });
        (self.failures, self.keep_alive.unread_push) = (0, false);
    }

    async fn on_event(&mut self, event: Result<Option<Event>, a2ax_client::Error>) -> Result<(), Error> {
        let Some(event) = event? else {
            // The turn has ended. If it did so in a pause, that is a new question.
            self.watching = None;
            if !self.position.state().is_terminal() {
                let (options, stream) = self.shared.watch_options(&self.agent, true);
                self.watch(options.resume(&self.agent.client, self.position.clone()), false, stream);
            }
            return self.on_state(true).await;
        };
        let has_status = event.status().is_some();
        self.write(event);
        if has_status { self.on_state(false).await } else { Ok(()) }
    }

    pub fn write(&mut self, event: Event) {
        let timeline = &self.shared.timeline;
        let (state, known) =
            self.slot.read(|entry| (Some(entry.task.status.state), entry.artifact_meta.len())).unwrap_or_default();
        self.position.advance(&event);
        self.shared.cache.write_task(&self.slot, event);
        let news = self.slot.read(|entry| {
            let artifacts = entry
                .task
                .artifacts
                .iter()
                .skip(known)
                .map(|new| Kind::Artifact { artifact_id: new.artifact_id.clone() });
            let status =
                Some(entry.task.status.state).filter(|now| Some(*now) != state).map(|state| Kind::TaskStatus { state });
            artifacts.chain(status).collect::<Vec<_>>()
        });
        news.into_iter().flatten().for_each(|kind| timeline.record(&self.agent.name, Some(&self.task_id), kind));
    }

    /// Brings the ledger, the prompt and the handles in line with the cached task.
    pub async fn on_state(&mut self, fresh: bool) -> Result<(), Error> {
        let state = self.slot.read(|entry| entry.task.status.state).unwrap_or_default();
        // Within a turn a pause may still be the one that was answered. The turn's end will tell.
        if state.is_paused() && self.is_in_turn() {
            self.wait_state.send_replace(WaitState::Running);
            return Ok(());
        }
        // Each write is a sync, so the step from "submitted" to "working" is not worth one.
        let before = self.noted.replace(state);
        if before != Some(state) && (state.is_settled() || before.is_none_or(TaskState::is_paused)) {
            self.noted = before;
            self.shared.broker.ledger.update(&self.agent.name, &self.task_id, state).await?;
            if !state.is_paused() {
                self.close_prompt("the task went on without it").await?;
            }
            self.noted = Some(state);
        }
        if state.is_paused() {
            return self.on_pause(fresh).await;
        }
        if state.is_terminal() {
            (self.watching, self.keep_alive) = (None, KeepAlive::default());
        }
        self.alarm = None;
        self.wait_state.send_replace(if state.is_terminal() { WaitState::Finished } else { WaitState::Running });
        Ok(())
    }

    pub fn is_in_turn(&self) -> bool {
        self.watching.as_ref().is_some_and(|watching| watching.is_turn)
    }

    async fn on_alarm(&mut self) -> Result<(), Error> {
        self.alarm = None;
        if self.watching.is_some() { self.review().await } else { self.reload(false).await }
    }

    /// Stops watching. The cached task stays, and the next request may start again.
    async fn fail(&mut self, error: Error) {
        (self.watching, self.alarm, self.failures) = (None, None, self.failures + 1);
        let (is_gone, may_pass) = match &error {
            Error::Call(cause) => {
                (cause.kind() == Some(ErrorKind::TaskNotFound), cause.is_transient() || cause.may_have_run())
            }
            other => (false, matches!(other, Error::Ledger(_))),
        };
        if is_gone {
            let closed = self.close_prompt("the agent no longer has the task").await;
            let forgotten = self.shared.broker.ledger.forget(&self.agent.name, &self.task_id).await;
            if let Err(error) = closed.and(forgotten.map_err(Error::from)) {
                tracing::warn!(task_id = self.task_id, "a task that is gone stays in the ledger: {error}");
            }
        }
        if may_pass && (self.keep_alive.open_prompt || (self.keep_alive.any() && self.failures <= RETRIES)) {
            let delay = Duration::from_secs(1 << (self.failures - 1).min(6)).min(SLOWEST_RETRY);
            self.agent.monitor.retrying(self.failures, delay, &error);
            self.alarm = Some(Instant::now() + delay);
        } else {
            self.keep_alive = KeepAlive::default();
        }
        self.wait_state.send_replace(WaitState::Failed(Arc::new(error)));
    }

    fn update_hold(&mut self) {
        self.hold = self.keep_alive.any().then(|| self.actor.upgrade()).flatten();
        self.slot.state.lock().live = self.watching.is_some();
    }

    /// Goes on as the actor of the task that took this one's place.
    pub fn move_to(&mut self, task_id: &str) {
        let (from, to) = (Key::task(&self.agent.name, &self.task_id), Key::task(&self.agent.name, task_id));
        let mut actors = self.shared.actors.lock();
        actors.remove(&from);
        actors.insert(to.clone(), self.actor.clone());
        self.shared.cache.rekey(&from, to);
        (self.task_id, self.noted) = (task_id.to_owned(), None);
    }
}

impl KeepAlive {
    fn any(&self) -> bool {
        self.open_prompt || self.until_settled || self.unread_push
    }
}

impl Drop for TaskActor {
    fn drop(&mut self) {
        self.slot.state.lock().live = false;
        let key = Key::task(&self.agent.name, &self.task_id);
        let mut actors = self.shared.actors.lock();
        if actors.get(&key).is_some_and(|actor| actor.ptr_eq(&self.actor)) {
            actors.remove(&key);
        }
    }
}
