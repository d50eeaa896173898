//! Folds a task's log into the task as it stands.

use std::sync::Arc;

use a2ax_proto::{Event, Json, Task};

use crate::{Entry, Input, Seq};

/// A task's log, folded up to some entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// What callers see.
    pub task: Task,
    /// The last entry folded in.
    pub seq: Seq,
    /// The newest input.
    pub input: Option<Arc<Input>>,
    /// Whether the agent has yet to take that input, answer it directly or turn it down.
    pub undecided: bool,
    /// What the agent made of that input if it did not take it: [`Entry::Replied`] or
    /// [`Entry::Refused`].
    pub verdict: Option<Box<Entry>>,
    /// Whether a run is going on through the task's pause.
    pub waiting: bool,
    /// The agent's newest checkpoint.
    pub checkpoint: Option<Json>,
    /// The sum of the entries' [sizes](Entry::size).
    pub size: usize,
    /// Whether the log has had a status.
    visible: bool,
    after_waiting: bool,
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

    /// Whether the task exists for callers, which it does from its first status on.
    pub fn is_visible(&self) -> bool {
        self.visible
    }

    /// Whether it is paused, with no run waiting in the pause and no answer on its way.
    pub fn is_at_rest(&self) -> bool {
        self.task.status.state.is_paused() && !self.waiting && !self.undecided
    }

    /// Folds in the next entry.
    pub fn apply(&mut self, entry: Entry) {
        self.seq += 1;
        self.size += entry.size();
        let after_waiting = std::mem::take(&mut self.after_waiting);
        match entry {
            Entry::Input(input) => {
                (self.input, self.undecided, self.verdict, self.waiting) = (Some(input), true, None, false);
            }
            Entry::Status(update) => {
                self.take_input();
                self.visible = true;
                self.waiting = after_waiting;
                self.fold(Event::Status(update));
            }
            Entry::Artifact(update) => self.fold(Event::Artifact(update)),
            Entry::Replied(ref message) => {
                self.take_input();
                self.fold(Event::Message(message.clone()));
                self.verdict = Some(Box::new(entry));
            }
            Entry::Refused(_) => (self.undecided, self.verdict) = (false, Some(Box::new(entry))),
            Entry::Checkpoint(state) => self.checkpoint = Some(state),
            Entry::Waiting => self.after_waiting = true,
            Entry::Rested => self.waiting = false,
            Entry::Adopted => {}
        }
    }

    fn take_input(&mut self) {
        if let (true, Some(input)) = (std::mem::take(&mut self.undecided), &self.input) {
            self.fold(Event::Message(input.filed()));
        }
    }

    fn fold(&mut self, event: Event) {
        // No stored event is rejected: a store takes nothing after a final status, and the server
        // stamps the task's own id on each.
        self.task.apply(event).ok();
    }
}
