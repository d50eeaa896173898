//! The queue between an agent and the store. Whatever the agent does, only a legal sequence of entries
//! comes out of it: stamped with the task's ids, within the limits, and with one ending.
//!
//! [`RunPhase`] decides what is legal. This file adds the lock, the clock and backpressure.

use std::{mem, pin::pin, sync::Arc, time::Duration};

use a2ax_proto::{Artifact, ArtifactUpdate, Message, Part, Role, TaskState, Timestamp, approval::AuditEntry, new_id};
use a2ax_store::{ConversationUpdate, Entry, Snapshot, Turn, freed_when_superseded};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::{
    Stopped,
    phase::{Prefix, RunPhase, Write},
    relay::Undelivered,
    room::{OutputBudget, SMALL_OUTPUT_BYTES},
    time_marks::TimeMarks,
};
use crate::{Outcome, budget::Reservation, host::Decided, outcome::status, server::Core};

/// Backpressure: once this much is queued, the agent's writes wait for the store.
const MAX_QUEUED_BYTES: usize = 256 * 1024;

pub(super) struct RunWriter {
    pub task_id: String,
    context_id: String,
    max_event_bytes: usize,
    pub max_task_bytes: usize,
    pub output: Arc<OutputBudget>,
    caller: Arc<str>,
    state: Mutex<State>,
    /// Wakes the committer when there is something to take.
    filled: Notify,
    /// Wakes everybody else when the state has changed.
    changed: Notify,
}

struct State {
    phase: RunPhase,
    queue: Vec<Entry>,
    queued_bytes: usize,
    /// Counts the large entries of the queue.
    memory: Vec<Reservation>,
    task_bytes: usize,
    /// How many of those the next checkpoint gives back.
    checkpoint_bytes: usize,
    /// Is committed with the next entries.
    conversation: Option<ConversationUpdate>,
    /// Is committed with the run's last entry, and has the task wait in the store's queue.
    turn: Option<Box<Turn>>,
    /// Whether the committer has taken entries that are not committed yet.
    is_committing: bool,
    /// Goes into the audit with the entries that are queued.
    audit: Option<Box<AuditEntry>>,
    /// Goes into the audit with the entry by which the agent takes its answer.
    audit_when_taken: Option<Box<AuditEntry>>,
    undelivered: Option<Undelivered>,
    /// When the phase last changed to [`RunPhase::AwaitingAuth`].
    auth_wait_began: Option<Instant>,
    /// The length of the waits for authorization that are over.
    auth_waits: Duration,
    /// How many [`CriticalSection`]s are open.
    critical_sections: usize,
    time_marks: TimeMarks,
}

/// What the committer writes to the store in one append.
pub(super) struct Batch {
    pub entries: Vec<Entry>,
    pub audit: Option<Box<AuditEntry>>,
    pub conversation: Option<ConversationUpdate>,
    pub turn: Option<Box<Turn>>,
    /// The run's phase after these entries.
    pub phase: RunPhase,
    _memory: Vec<Reservation>,
}

/// Makes a graceful shutdown wait until it is dropped.
pub(super) struct CriticalSection<'a>(&'a RunWriter);

impl Drop for CriticalSection<'_> {
    fn drop(&mut self) {
        self.0.state.lock().critical_sections -= 1;
        self.0.changed.notify_waiters();
    }
}

/// Gives an entry its task's ids and the time, and makes its message the agent's.
pub(crate) fn stamped(mut entry: Entry, task_id: &str, context_id: &str) -> Entry {
    // Only the server says when something was written.
    entry.remove_time_mark();
    match &mut entry {
        Entry::Status(update) => {
            update.task_id = task_id.to_owned();
            update.context_id = context_id.to_owned();
            // Microseconds, since that is what stores order by and Python can read.
            update.status.timestamp = Timestamp::from_microsecond(Timestamp::now().as_microsecond()).ok();
            if let Some(message) = &mut update.status.message {
                stamp_message(message, Some(task_id), context_id);
            }
        }
        Entry::Artifact(update) => {
            update.task_id = task_id.to_owned();
            update.context_id = context_id.to_owned();
        }
        Entry::Replied(message) => stamp_message(message, None, context_id),
        _ => {}
    }
    entry
}

fn stamp_message(message: &mut Message, task_id: Option<&str>, context_id: &str) {
    message.task_id = task_id.map(str::to_owned);
    message.context_id = Some(context_id.to_owned());
    message.role = Role::Agent;
    message.metadata.remove(Decided::KEY);
    if message.message_id.is_empty() {
        message.message_id = new_id();
    }
    if message.parts.is_empty() {
        message.parts.push(Part::text(""));
    }
}

impl RunWriter {
    /// A writer for a run that begins in `phase`, on a task whose log holds `task_bytes` so far.
    pub fn new(core: &Core, caller: &Arc<str>, before: &Snapshot, phase: RunPhase, task_bytes: usize) -> Self {
        let state = State {
            phase,
            queue: Vec::new(),
            queued_bytes: 0,
            memory: Vec::new(),
            task_bytes,
            checkpoint_bytes: before.checkpoint.as_ref().map_or(0, freed_when_superseded),
            conversation: None,
            turn: None,
            is_committing: false,
            audit: None,
            audit_when_taken: None,
            undelivered: None,
            auth_wait_began: (phase == RunPhase::AwaitingAuth).then(Instant::now),
            auth_waits: Duration::ZERO,
            critical_sections: 0,
            time_marks: TimeMarks::default(),
        };
        Self {
            task_id: before.task.id.clone(),
            context_id: before.task.context_id.clone(),
            max_event_bytes: core.limits.event_bytes,
            max_task_bytes: core.limits.task_bytes,
            output: core.quotas.output.clone(),
            caller: caller.clone(),
            state: Mutex::new(state),
            filled: Notify::new(),
            changed: Notify::new(),
        }
    }

    pub fn stamped(&self, entry: Entry) -> Entry {
        stamped(entry, &self.task_id, &self.context_id)
    }

    pub fn phase(&self) -> RunPhase {
        self.state.lock().phase
    }

    /// Has the log record when the run's output begins, and when the run did if no status says so.
    pub fn mark_times(&self, was_queued: bool) {
        let mut state = self.state.lock();
        state.time_marks = TimeMarks::new(was_queued && state.phase.is_undecided());
    }

    /// Has this entry committed when the agent takes its answer, and never if it refuses it.
    pub fn audit_when_taken(&self, entry: AuditEntry) {
        self.state.lock().audit_when_taken = Some(Box::new(entry));
    }

    pub fn note_conversation(&self, update: ConversationUpdate) {
        self.state.lock().conversation = Some(update);
    }

    pub fn note_undelivered(&self, how: Undelivered) {
        self.state.lock().undelivered = Some(how);
    }

    pub fn undelivered(&self) -> Option<Undelivered> {
        self.state.lock().undelivered
    }

    /// Takes the message, unless the run has done so or is over.
    pub fn accept(&self) {
        let mut state = self.state.lock();
        if state.phase.is_undecided() {
            self.push(&mut state, Entry::Status(status(TaskState::Working, None)));
            self.enter(&mut state, RunPhase::Working);
        }
    }

    /// Queues the entry at once, so that the future need not hold it. The future waits for room in the queue.
    pub fn write(&self, entry: Entry) -> impl Future<Output = Result<(), Stopped>> {
        let queued_bytes = self.queue(&mut self.state.lock(), entry);
        async move {
            // Without this, a loop that ignores `Stopped` would never yield to the runtime.
            tokio::task::coop::consume_budget().await;
            let queued_bytes = queued_bytes?;
            if queued_bytes < MAX_QUEUED_BYTES {
                return Ok(());
            }
            // A large entry is committed first, so that the agent does not build the next one beside it.
            let is_large = queued_bytes > MAX_QUEUED_BYTES + SMALL_OUTPUT_BYTES;
            let has_room =
                move |state: &State| state.queued_bytes < MAX_QUEUED_BYTES && !(is_large && state.is_committing);
            self.until_or_stopped(has_room).await
        }
    }

    /// Queues an agent's entry, and says how many bytes are queued now.
    fn queue(&self, state: &mut State, entry: Entry) -> Result<usize, Stopped> {
        let (phase, prefix) = state.phase.after_write(Write::of(&entry))?;
        if let Entry::Checkpoint(checkpoint) = &entry {
            state.task_bytes -= mem::replace(&mut state.checkpoint_bytes, freed_when_superseded(checkpoint));
        }
        self.enforce_limits(state, &entry)?;
        match prefix {
            Some(Prefix::WorkingStatus) => self.push(state, Entry::Status(status(TaskState::Working, None))),
            Some(Prefix::WaitingMarker) => state.queue.push(Entry::Waiting),
            None => {}
        }
        self.push(state, entry);
        self.enter(state, phase);
        Ok(state.queued_bytes)
    }

    /// Fails the task, and so ends the run, if the entry would pass a limit.
    fn enforce_limits(&self, state: &mut State, entry: &Entry) -> Result<(), Stopped> {
        let size = entry.size();
        let passed = if size > self.max_event_bytes {
            format!("{} bytes for one event", self.max_event_bytes)
        } else if state.task_bytes + size > self.max_task_bytes {
            format!("{} bytes for one task", self.max_task_bytes)
        } else {
            return Ok(());
        };
        let reason = format!("the agent's output passed the limit of {passed}");
        self.push(state, Entry::Status(status(TaskState::Failed, Some(reason.into()))));
        self.enter(state, RunPhase::Ended);
        Err(Stopped)
    }

    fn push(&self, state: &mut State, entry: Entry) {
        let mut entry = self.stamped(entry);
        let size = entry.size();
        state.time_marks.put_on(&mut entry);
        if state.queued_bytes == 0 {
            self.filled.notify_one();
        }
        if size > SMALL_OUTPUT_BYTES {
            state.memory.push(self.output.count_uncommitted(&self.caller, size));
        }
        state.task_bytes += size;
        state.queued_bytes += size;
        state.queue.push(entry);
    }

    /// Changes the phase, keeps the clock of the waits for authorization, and wakes whoever waits for either.
    fn enter(&self, state: &mut State, phase: RunPhase) {
        if state.phase == phase {
            return;
        }
        state.phase = phase;
        if state.audit_when_taken.is_some() && matches!(state.queue.last(), Some(Entry::Status(_) | Entry::Artifact(_)))
        {
            state.audit = state.audit_when_taken.take();
        }
        if phase == RunPhase::AwaitingAuth {
            state.auth_wait_began = Some(Instant::now());
        } else if let Some(began) = state.auth_wait_began.take() {
            state.auth_waits += began.elapsed();
            self.changed.notify_waiters();
        }
        if phase.is_over() {
            self.filled.notify_one();
            self.changed.notify_waiters();
        }
    }

    /// Ends the run with this outcome, and has `audit` committed with it. Fails if the run is over
    /// already, or the outcome passes a limit.
    pub fn end(&self, outcome: Outcome, audit: Option<Box<AuditEntry>>) -> Result<(), Stopped> {
        let state = &mut *self.state.lock();
        if let Some(part) = outcome.answer {
            let artifact = Artifact::new(new_id(), [part]);
            let update = ArtifactUpdate { artifact, last_chunk: true, ..ArtifactUpdate::default() };
            self.queue(state, Entry::Artifact(update))?;
        }
        let last = state.phase.last_entry(outcome.ending)?;
        self.enforce_limits(state, &last)?;
        self.push(state, last);
        self.enter(state, RunPhase::Ended);
        if audit.is_some() {
            state.audit = audit;
        }
        Ok(())
    }

    /// Ends the run with entries that the server has made, unless it is over. The agent has not taken its
    /// message, whatever they say. With a `turn`, the task then waits in the store's queue.
    pub fn end_with(&self, entries: Vec<Entry>, turn: Option<Box<Turn>>, audit: Option<Box<AuditEntry>>) {
        let state = &mut *self.state.lock();
        if state.phase.is_over() || entries.iter().any(|entry| self.enforce_limits(state, entry).is_err()) {
            return;
        }
        for entry in entries {
            self.push(state, entry);
        }
        state.audit_when_taken = None;
        state.turn = turn;
        self.enter(state, RunPhase::Ended);
        if audit.is_some() {
            state.audit = audit;
        }
    }

    /// Fails the task with this reason, unless the run is over.
    pub fn fail(&self, reason: impl Into<String>) {
        self.end(Outcome::fail(reason.into()), None).ok();
    }

    /// Stops the run without an ending. What is queued is still written.
    pub fn leave(&self) {
        let mut state = self.state.lock();
        let phase = state.phase.after_leaving();
        self.enter(&mut state, phase);
    }

    /// Everything that is queued, as soon as there is something or the run is over.
    ///
    /// The committer calls this again only after its last batch is committed, so the call also
    /// acknowledges that batch.
    pub async fn take(&self) -> Batch {
        loop {
            {
                let mut state = self.state.lock();
                state.is_committing = !state.queue.is_empty();
                self.changed.notify_waiters();
                if state.is_committing || state.phase.is_over() {
                    state.queued_bytes = 0;
                    let entries = mem::take(&mut state.queue);
                    let conversation = state.conversation.take();
                    let turn = state.turn.take();
                    let _memory = mem::take(&mut state.memory);
                    return Batch {
                        entries,
                        audit: state.audit.take(),
                        conversation,
                        turn,
                        phase: state.phase,
                        _memory,
                    };
                }
            }
            self.filled.notified().await;
        }
    }

    /// Waits until all that was written is committed.
    pub async fn flushed(&self) -> Result<(), Stopped> {
        self.until_or_stopped(|state| state.queue.is_empty() && !state.is_committing).await
    }

    pub fn critical_section(&self) -> CriticalSection<'_> {
        self.state.lock().critical_sections += 1;
        CriticalSection(self)
    }

    pub async fn outside_critical_sections(&self) {
        self.until(|state| (state.critical_sections == 0).then_some(())).await;
    }

    /// Resolves once the run is over.
    pub async fn over(&self) {
        self.until(|state| state.phase.is_over().then_some(())).await;
    }

    /// Resolves once the run has worked for `limit`, not counting its waits for authorization.
    pub async fn out_of_time(&self, limit: Duration) {
        let started = Instant::now();
        loop {
            let waited = self.until(|state| state.auth_wait_began.is_none().then_some(state.auth_waits)).await;
            match limit.saturating_add(waited).saturating_sub(started.elapsed()) {
                Duration::ZERO => return,
                left => tokio::time::sleep(left).await,
            }
        }
    }

    fn until_or_stopped(&self, is_so: impl Fn(&State) -> bool) -> impl Future<Output = Result<(), Stopped>> {
        self.until(move |state| if state.phase.is_over() { Some(Err(Stopped)) } else { is_so(state).then_some(Ok(())) })
    }

    async fn until<T>(&self, check: impl Fn(&State) -> Option<T>) -> T {
        loop {
            // Subscribe before checking, or a change between the two would be missed.
            let changed = pin!(self.changed.notified());
            if let Some(found) = check(&self.state.lock()) {
                return found;
            }
            changed.await;
        }
    }
}
