//! The one place where an event changes a task.

use std::mem;

use crate::{Artifact, ArtifactUpdate, Event, Message, Task};

/// Why an event did not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejected {
    /// A terminal task never changes.
    #[error("the task has already finished")]
    Finished,
    /// The event names a different task.
    #[error("the event is about another task")]
    OtherTask,
}

/// How far back in the history to look for a message before adding it. The JavaScript SDK files a
/// status message at once, and at most a reply or two come between that and the next status.
const RECENT_MESSAGES: usize = 4;

impl Task {
    /// Applies one event, in time proportional to the event. A rejected event changes nothing.
    pub fn apply(&mut self, event: Event) -> Result<(), Rejected> {
        if event.task_id().is_some_and(|id| id != self.id) {
            return Err(Rejected::OtherTask);
        }
        if self.status.state.is_terminal() {
            return Err(Rejected::Finished);
        }
        match event {
            Event::Task(snapshot) => *self = snapshot,
            Event::Message(message) => {
                let said_before = self.status.message.take();
                self.file_status_message(said_before);
                self.history.push(message);
            }
            Event::Status(update) => {
                let previous = mem::replace(&mut self.status, update.status);
                if previous.message != self.status.message {
                    self.file_status_message(previous.message);
                }
                self.metadata.merge(update.metadata);
            }
            Event::Artifact(update) => self.merge_artifact(update),
        }
        Ok(())
    }

    fn file_status_message(&mut self, message: Option<Message>) {
        let mut recent = self.history.iter().rev().take(RECENT_MESSAGES);
        let unfiled = message.filter(|message| !recent.any(|filed| filed == message));
        self.history.extend(unfiled);
    }

    fn merge_artifact(&mut self, ArtifactUpdate { artifact, append, .. }: ArtifactUpdate) {
        match self.artifacts.by_id_mut(&artifact.artifact_id) {
            Some(existing) if append => existing.append(artifact),
            Some(existing) => *existing = artifact,
            // Many agents set `append` on the first chunk too.
            None => self.artifacts.push(artifact),
        }
    }
}

impl Artifact {
    fn append(&mut self, chunk: Self) {
        self.parts.extend(chunk.parts);
        self.name = chunk.name.or(self.name.take());
        self.description = chunk.description.or(self.description.take());
        if !chunk.extensions.is_empty() {
            self.extensions = chunk.extensions;
        }
        self.metadata.merge(chunk.metadata);
        self.extra.merge(chunk.extra);
    }
}
