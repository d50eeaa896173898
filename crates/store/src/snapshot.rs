//! Folds a task's log into the task as it stands.

use std::{mem, sync::Arc};

use a2ax_proto::{Event, Json, Task};

use crate::{Entry, Erase, Eraser, Input, Seq, entry::input_size, freed_when_superseded, phase::Phase};

/// Folding compares a message with the last few of the history, so a copy keeps at least these.
const LEAST_HISTORY: usize = 8;

/// A task's log, folded up to some entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// What callers see.
    pub task: Task,
    /// The last entry folded in.
    pub seq: Seq,
    /// The newest input. Of a refused answer it has the ids, but not the content.
    pub input: Option<Arc<Input>>,
    /// The agent's newest checkpoint.
    pub checkpoint: Option<Json>,
    /// The sum of the entries' [sizes](Entry::size), without what is [erased](Erase).
    pub size: usize,
    /// Whether the log has had a status.
    visible: bool,
    phase: Phase,
    pub(crate) eraser: Eraser,
}

/// Whether a fold includes a task's artifacts, which are most of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Artifacts {
    Read,
    Skip,
}

impl Artifacts {
    pub fn includes(self, entry: &Entry) -> bool {
        self == Self::Read || !matches!(entry, Entry::Artifact(_))
    }
}

impl Snapshot {
    /// A task before its first entry.
    pub fn new(id: impl Into<String>, context_id: impl Into<String>) -> Self {
        Self { task: Task { id: id.into(), context_id: context_id.into(), ..Task::default() }, ..Self::default() }
    }

    /// A snapshot of one's own, with at least the newest `history_length` messages of the history, or
    /// all for `None`. Older ones are not copied.
    pub fn into_recent(self: Arc<Self>, history_length: Option<u32>) -> Self {
        Arc::try_unwrap(self).unwrap_or_else(|shared| shared.copy_recent(history_length))
    }

    /// Like [`Snapshot::into_recent`], but always a copy.
    pub fn copy_recent(&self, history_length: Option<u32>) -> Self {
        let task = &self.task;
        let kept = history_length.map_or(usize::MAX, |length| LEAST_HISTORY.max(length as usize));
        let task = Task {
            id: task.id.clone(),
            context_id: task.context_id.clone(),
            status: task.status.clone(),
            artifacts: task.artifacts.clone(),
            history: task.history[task.history.len().saturating_sub(kept)..].to_vec(),
            metadata: task.metadata.clone(),
            extra: task.extra.clone(),
        };
        Self {
            task,
            input: self.input.clone(),
            checkpoint: self.checkpoint.clone(),
            phase: self.phase.clone(),
            eraser: self.eraser.clone(),
            ..*self
        }
    }

    /// Whether the task exists for callers, which it does from its first status on.
    pub fn is_visible(&self) -> bool {
        self.visible
    }

    /// Whether the agent has yet to take the newest input, answer it directly or refuse it.
    pub fn is_undecided(&self) -> bool {
        self.phase.is_undecided()
    }

    /// Whether a run keeps going during the task's pause.
    pub fn is_waiting(&self) -> bool {
        self.phase.is_waiting()
    }

    /// Whether it is paused, with no run waiting in the pause and no answer on its way.
    pub fn is_at_rest(&self) -> bool {
        self.task.status.state.is_paused() && !self.is_waiting() && !self.is_undecided()
    }

    /// What the agent made of the newest input if it did not take it: an [`Entry::Replied`] or an
    /// [`Entry::Refused`].
    pub fn verdict(&self) -> Option<&Entry> {
        self.phase.verdict()
    }

    /// Moves the [verdict](Snapshot::verdict) out, which saves copying a reply.
    pub fn take_verdict(&mut self) -> Option<Entry> {
        self.phase.take_verdict().map(|verdict| *verdict)
    }

    /// Folds in the next entry.
    pub fn apply(&mut self, mut entry: Entry) {
        entry.remove_time_mark();
        self.seq += 1;
        self.size += entry.size();
        if let Some(erase) = self.eraser.next(self.seq, &entry) {
            self.erase(erase);
        }
        // An input joins the history only once the agent takes or answers it, so never if refused.
        if self.is_undecided()
            && matches!(entry, Entry::Status(_) | Entry::Replied(_))
            && let Some(input) = &self.input
        {
            self.fold(Event::Message(input.for_history()));
        }
        self.phase = mem::take(&mut self.phase).next(&entry);
        match entry {
            Entry::Input(input) => self.input = Some(input),
            Entry::Status(update) => {
                self.visible = true;
                self.fold(Event::Status(update));
            }
            Entry::Artifact(update) => self.fold(Event::Artifact(update)),
            Entry::Replied(message) => self.fold(Event::Message(message)),
            Entry::Checkpoint(state) => self.checkpoint = Some(state),
            Entry::Refused(_) | Entry::Waiting | Entry::WaitEnded | Entry::Adopted => {}
        }
    }

    /// Makes the snapshot what it would be if the stub had been read in place of the erased entry.
    fn erase(&mut self, erase: Erase) {
        match erase {
            Erase::Checkpoint(_) => self.size -= self.checkpoint.as_ref().map_or(0, freed_when_superseded),
            Erase::Answer(_, stub) => {
                self.size += input_size(&stub);
                self.size -= self.input.replace(stub).map_or(0, |answer| input_size(&answer));
            }
            Erase::Log => {}
        }
    }

    fn fold(&mut self, event: Event) {
        // No stored event is rejected: a store takes nothing after a final status, and the server
        // stamps the task's own id on each.
        self.task.apply(event).ok();
    }
}
