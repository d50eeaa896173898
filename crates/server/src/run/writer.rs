//! The queue between a run and its log. Whatever an agent does, only a legal sequence of entries
//! comes out of it: stamped with the task's ids, within the limits, and with one ending.

use std::{mem, pin::pin, time::Duration};

use a2ax_proto::{Artifact, ArtifactUpdate, Message, Part, Role, TaskState, Timestamp, new_id};
use a2ax_store::{Entry, Snapshot};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::Stopped;
use crate::{
    Limits, Outcome,
    outcome::{Ending, status},
};

/// A run that has queued this much waits for the store.
const MAX_QUEUED_BYTES: usize = 256 * 1024;

pub(super) struct RunWriter {
    task_id: String,
    context_id: String,
    max_event: usize,
    pub max_task: usize,
    state: Mutex<State>,
    /// Wakes the one who writes to the store.
    filled: Notify,
    /// Wakes everybody else.
    changed: Notify,
}

#[derive(Default)]
struct State {
    queue: Vec<Entry>,
    queued_bytes: usize,
    task_bytes: usize,
    /// Whether entries have been taken and are not committed yet.
    in_flight: bool,
    undecided: bool,
    visible: bool,
    needs_auth: bool,
    waiting_since: Option<Instant>,
    waited: Duration,
    /// How many steps a shutdown should wait for, rather than leave the run as it is.
    holds: usize,
    closed: Option<Next>,
}

/// Makes a shutdown wait until it is dropped.
pub(super) struct Hold<'a>(&'a RunWriter);

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.state.lock().holds -= 1;
        self.0.changed.notify_waiters();
    }
}

/// What follows a batch of entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    More,
    /// The batch ends the run, and the lease with it.
    End,
    /// The run stops here, and the task is left for whoever takes it over.
    Leave,
}

/// Gives an entry its task's ids and the time, and makes its message the agent's.
pub(crate) fn stamped(mut entry: Entry, task_id: &str, context_id: &str) -> Entry {
    let adopt = |message: &mut Message, task_id: Option<&str>| {
        (message.task_id, message.context_id) = (task_id.map(str::to_owned), Some(context_id.to_owned()));
        message.role = Role::Agent;
        if message.message_id.is_empty() {
            message.message_id = new_id();
        }
        if message.parts.is_empty() {
            message.parts.push(Part::text(""));
        }
    };
    match &mut entry {
        Entry::Status(update) => {
            (update.task_id, update.context_id) = (task_id.to_owned(), context_id.to_owned());
            // Microseconds, since that is what stores order by and Python can read.
            update.status.timestamp = Timestamp::from_microsecond(Timestamp::now().as_microsecond()).ok();
            update.status.message.iter_mut().for_each(|message| adopt(message, Some(task_id)));
        }
        Entry::Artifact(update) => (update.task_id, update.context_id) = (task_id.to_owned(), context_id.to_owned()),
        Entry::Replied(message) => adopt(message, None),
        _ => {}
    }
    entry
}

impl RunWriter {
    /// For a run on the task in `before`, which is `undecided` about its input or has taken it.
    pub fn new(before: &Snapshot, undecided: bool, task_bytes: usize, limits: &Limits) -> Self {
        let waiting_since = (before.waiting && before.task.status.state.is_paused()).then(Instant::now);
        Self {
            task_id: before.task.id.clone(),
            context_id: before.task.context_id.clone(),
            max_event: limits.event_bytes,
            max_task: limits.task_bytes,
            state: Mutex::new(State {
                undecided,
                visible: before.is_visible(),
                needs_auth: before.task.status.state == TaskState::AuthRequired && !undecided,
                task_bytes,
                waiting_since,
                ..State::default()
            }),
            filled: Notify::new(),
            changed: Notify::new(),
        }
    }

    pub fn stamped(&self, entry: Entry) -> Entry {
        stamped(entry, &self.task_id, &self.context_id)
    }

    pub fn may_reply(&self) -> bool {
        let state = self.state.lock();
        state.undecided && !state.visible
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().closed.is_some()
    }

    pub fn has_ending(&self) -> bool {
        self.state.lock().closed == Some(Next::End)
    }

    pub fn is_waiting(&self) -> bool {
        self.state.lock().waiting_since.is_some()
    }

    pub fn accept(&self) {
        let mut state = self.state.lock();
        if state.undecided && state.closed.is_none() {
            self.queue(&mut state, Entry::Status(status(TaskState::Working, None)));
        }
    }

    /// Queues the entry at once, so that the future need not hold it, and waits for room.
    pub fn write(&self, entry: Entry) -> impl Future<Output = Result<(), Stopped>> {
        let queued = self.admit(&mut self.state.lock(), entry);
        async move {
            // Without this, a loop that ignores `Stopped` would never give way.
            tokio::task::coop::consume_budget().await;
            if queued? < MAX_QUEUED_BYTES {
                return Ok(());
            }
            self.until(|state| {
                state.closed.map(|_| Err(Stopped)).or((state.queued_bytes < MAX_QUEUED_BYTES).then_some(Ok(())))
            })
            .await
        }
    }

    /// Queues an agent's entry and says how much is queued, or fails the task if it is past a limit.
    fn admit(&self, state: &mut State, entry: Entry) -> Result<usize, Stopped> {
        if state.closed.is_some() {
            return Err(Stopped);
        }
        let size = entry.size();
        let passed = [("one event", size, self.max_event), ("one task", state.task_bytes + size, self.max_task)];
        if let Some((what, _, limit)) = passed.into_iter().find(|(_, size, limit)| size > limit) {
            let reason = format!("the agent's output passed the limit of {limit} bytes for {what}");
            self.queue(state, Entry::Status(status(TaskState::Failed, Some(reason.into()))));
            self.shut(state, Next::End);
            return Err(Stopped);
        }
        if matches!(entry, Entry::Artifact(_)) && (state.undecided || state.waiting_since.is_some()) {
            self.queue(state, Entry::Status(status(TaskState::Working, None)));
        }
        self.queue(state, entry);
        Ok(state.queued_bytes)
    }

    fn queue(&self, state: &mut State, entry: Entry) {
        if let Entry::Status(update) = &entry {
            (state.undecided, state.visible) = (false, true);
            if let Some(since) = state.waiting_since.take() {
                state.waited += since.elapsed();
                self.changed.notify_waiters();
            }
            state.needs_auth = update.status.state == TaskState::AuthRequired;
            if state.needs_auth {
                state.waiting_since = Some(Instant::now());
                state.queue.push(Entry::Waiting);
            }
        }
        let entry = self.stamped(entry);
        let size = entry.size();
        state.task_bytes += size;
        state.queued_bytes += size;
        state.queue.push(entry);
        if state.queued_bytes == size {
            self.filled.notify_one();
        }
    }

    /// Ends the run, unless it has ended.
    pub fn close(&self, Outcome(ending): Outcome) {
        let state = &mut *self.state.lock();
        let settled = |state, message: Option<Message>| Entry::Status(status(state, message.map(Into::into)));
        let last = match ending {
            Ending::Answer(part) => {
                let artifact = Artifact::new(new_id(), [part]);
                let update = ArtifactUpdate { artifact, last_chunk: true, ..ArtifactUpdate::default() };
                self.admit(state, Entry::Artifact(update)).ok();
                settled(TaskState::Completed, None)
            }
            Ending::Settle(update) => Entry::Status(update),
            Ending::StillNeedAuth if state.needs_auth => Entry::Rested,
            Ending::StillNeedAuth => settled(TaskState::AuthRequired, None),
            Ending::Reply(message) if state.undecided && !state.visible => Entry::Replied(message),
            Ending::Reply(message) => settled(TaskState::Completed, Some(message)),
            Ending::Refuse(error) if state.undecided => Entry::Refused(error),
            Ending::Refuse(error) => settled(TaskState::Failed, Some(Message::agent(error.message))),
        };
        if self.admit(state, last).is_ok() {
            // The run does not go on through this pause.
            if let [.., Entry::Waiting, _] = state.queue[..] {
                state.queue.remove(state.queue.len() - 2);
            }
            self.shut(state, Next::End);
        }
    }

    /// Stops the run without an ending. What is queued is still written.
    pub fn leave(&self) {
        self.shut(&mut self.state.lock(), Next::Leave);
    }

    fn shut(&self, state: &mut State, next: Next) {
        state.closed.get_or_insert(next);
        self.filled.notify_one();
        self.changed.notify_waiters();
    }

    /// Everything queued, once there is something or the run has stopped. Asking says that the
    /// batch before is committed.
    pub async fn take(&self) -> (Vec<Entry>, Next) {
        loop {
            {
                let mut state = self.state.lock();
                state.in_flight = !state.queue.is_empty();
                self.changed.notify_waiters();
                if state.in_flight || state.closed.is_some() {
                    state.queued_bytes = 0;
                    return (mem::take(&mut state.queue), state.closed.unwrap_or(Next::More));
                }
            }
            self.filled.notified().await;
        }
    }

    pub async fn flushed(&self) -> Result<(), Stopped> {
        self.until(|state| {
            state.closed.map(|_| Err(Stopped)).or((state.queue.is_empty() && !state.in_flight).then_some(Ok(())))
        })
        .await
    }

    pub fn hold(&self) -> Hold<'_> {
        self.state.lock().holds += 1;
        Hold(self)
    }

    pub async fn released(&self) {
        self.until(|state| (state.holds == 0).then_some(())).await;
    }

    pub async fn closed(&self) {
        self.until(|state| state.closed).await;
    }

    /// Resolves once the run has worked for `limit`, not counting its waits.
    pub async fn out_of_time(&self, limit: Duration) {
        let started = Instant::now();
        loop {
            let waited = self.until(|state| state.waiting_since.is_none().then_some(state.waited)).await;
            match limit.saturating_add(waited).saturating_sub(started.elapsed()) {
                Duration::ZERO => return,
                left => tokio::time::sleep(left).await,
            }
        }
    }

    async fn until<T>(&self, check: impl Fn(&State) -> Option<T>) -> T {
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(found) = check(&self.state.lock()) {
                return found;
            }
            changed.await;
        }
    }
}
