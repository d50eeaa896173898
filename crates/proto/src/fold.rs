//! The one place where an event changes a task.

use std::mem;

use crate::{Artifact, ArtifactUpdate, Content, Event, Message, Role, Task, TaskStatus};

/// Why an event did not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejected {
    /// A terminal task never changes.
    #[error("the task has already finished")]
    Finished,
    /// The event names a different task.
    #[error("the event is about another task")]
    OtherTask,
}

/// How far back in the history to look for a message before adding it. @a2a-js/sdk adds a
/// status message to the history at once, and at most a reply or two come between that and the next status.
const RECENT_MESSAGES: usize = 4;

impl Task {
    /// Applies one event, in time proportional to the event. A rejected event changes nothing.
    ///
    /// # Errors
    ///
    /// [`Rejected`] if the task has already ended, or the event names another task.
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
                let status_message = self.status.message.take();
                self.add_to_history(status_message);
                self.history.push(message);
            }
            Event::Status(update) => {
                let previous = mem::replace(&mut self.status, update.status);
                if previous.message != self.status.message && !self.status.repeats(&previous) {
                    self.add_to_history(previous.message);
                }
                self.metadata.merge(update.metadata);
            }
            Event::Artifact(update) => self.merge_artifact(update),
        }
        Ok(())
    }

    fn add_to_history(&mut self, message: Option<Message>) {
        let Some(message) = message else { return };
        // The same token often recurs, with the same message id or none. Only an immediate repeat is a duplicate.
        let searched = if message.looks_like_a_token() { 1 } else { RECENT_MESSAGES };
        if !self.history.iter().rev().take(searched).any(|earlier| *earlier == message) {
            self.history.push(message);
        }
    }

    /// Moves a chunk's leading text into the artifact's last text part, for clients that put a separator
    /// between parts. Call it before applying the chunk.
    pub fn join_text_of(&mut self, chunk: &mut ArtifactUpdate) {
        let Some(artifact) = self.artifacts.by_id_mut(&chunk.artifact.artifact_id) else { return };
        let (Some(last), Some(next)) = (artifact.parts.last_mut(), chunk.artifact.parts.first()) else { return };
        let is_same_type = next.media_type.is_none() || next.media_type == last.media_type;
        if chunk.append
            && is_same_type
            && last.is_bare_text()
            && next.is_bare_text()
            && let (Content::Text(text), Content::Text(more)) = (&mut last.content, &next.content)
        {
            text.push_str(more);
            chunk.artifact.parts.remove(0);
        }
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

impl TaskStatus {
    /// Whether it says all that an `earlier` status of the same turn did, which then need not be kept.
    /// Each status of langgraph-api 0.16 repeats the whole text so far.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let texts = self.repeatable_text().zip(earlier.repeatable_text());
        texts.is_some_and(|(text, earlier)| text.starts_with(earlier))
    }

    /// The text of a running task's status, if it is so long that a later status which starts with it
    /// can only be repeating it.
    pub fn repeatable_text(&self) -> Option<&str> {
        const LONGER_THAN_ANY_TOKEN: usize = 256;
        let message = self.message.as_ref().filter(|message| message.role != Role::User)?;
        let [part] = &message.parts[..] else { return None };
        let text = part.as_text().filter(|text| text.len() >= LONGER_THAN_ANY_TOKEN)?;
        (part.is_bare_text() && !self.state.is_settled()).then_some(text)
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
