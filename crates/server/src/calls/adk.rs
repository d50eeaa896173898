//! A stream for a client that keeps only the last thing it hears. Pure.
//!
//! As a tool, google-adk 2.17 gives its parent the content of the last event, and as a sub-agent it
//! remembers only chunks that are marked as the last. ADK's own server therefore ends with the whole
//! text. Other clients would add that to what they have, so only ADK gets it.

use a2ax_proto::{ArtifactUpdate, Event, Fields, Message, Part, StatusUpdate, Task, TaskState, TaskStatus};

/// ADK marks the parts that its user wrote.
const USER_INPUT_KEY: &str = "is_user_input";
/// How ADK hands on what another agent said, which is all that it sends when it is not the first to run.
const RELAYED_PREFIX: &str = "For context: below is a transcript of what another agent did, quoted between";

pub(super) fn is_from_adk(message: &Message) -> bool {
    // @google/adk 2.0 names its session in the message's metadata, and waits for a last chunk too.
    let is_marked =
        |metadata: &Fields| metadata.iter().any(|(key, _)| key == USER_INPUT_KEY || key.starts_with("adk_"));
    let is_relayed = |part: &Part| part.as_text().is_some_and(|text| text.starts_with(RELAYED_PREFIX));
    is_marked(&message.metadata) || message.parts.iter().any(|part| is_marked(&part.metadata) || is_relayed(part))
}

#[derive(Default)]
pub(super) struct WholeText {
    /// Only its artifacts are kept up to date.
    task: Task,
    /// About the size of `task`.
    pub kept_bytes: usize,
    /// The artifacts with text that this stream has touched, and has not given whole.
    unfinished: Vec<String>,
    /// The artifact with text that was last given whole.
    finished: Option<Finished>,
}

struct Finished {
    artifact_id: String,
    /// Whether another event has followed it, which ADK would keep in its place.
    is_superseded: bool,
}

impl WholeText {
    /// The events to send in place of this one.
    pub fn adapt(&mut self, event: Event) -> Vec<Event> {
        match event {
            Event::Task(task) => {
                self.task = Task { history: Vec::new(), status: TaskState::Working.into(), ..task.clone() };
                self.kept_bytes = self.task.size();
                vec![Event::Task(task)]
            }
            Event::Artifact(chunk) => vec![self.note_chunk(chunk)],
            Event::Status(update) if update.status.state.is_settled() => self.end_turn(update),
            other => {
                if other.status().is_none_or(|status| status.message.is_some()) {
                    self.note_something_else();
                }
                vec![other]
            }
        }
    }

    fn note_something_else(&mut self) {
        if let Some(finished) = &mut self.finished {
            finished.is_superseded = true;
        }
    }

    fn note_chunk(&mut self, mut chunk: ArtifactUpdate) -> Event {
        let id = chunk.artifact.artifact_id.clone();
        if !chunk.artifact.parts.iter().any(|part| part.as_text().is_some()) && !self.unfinished.contains(&id) {
            self.note_something_else();
            return Event::Artifact(chunk);
        }
        let mut kept = chunk.clone();
        self.kept_bytes += kept.artifact.size();
        self.task.join_text_of(&mut kept);
        self.task.apply(Event::Artifact(kept)).ok();
        if chunk.last_chunk && !chunk.append {
            self.unfinished.retain(|other| *other != id);
            self.finished = Some(Finished { artifact_id: id, is_superseded: false });
            return Event::Artifact(chunk);
        }
        if self.unfinished.last() != Some(&id) && !self.unfinished.contains(&id) {
            self.unfinished.push(id);
        }
        chunk.last_chunk = false;
        Event::Artifact(chunk)
    }

    fn end_turn(&mut self, mut update: StatusUpdate) -> Vec<Event> {
        let mut events = Vec::new();
        let mut due = std::mem::take(&mut self.unfinished);
        let has_text = !due.is_empty() || self.finished.is_some();
        // ADK would take a message in the final status for the answer, so it is sent earlier.
        if has_text
            && update.status.state == TaskState::Completed
            && let Some(closing) = update.status.message.take()
        {
            let status = TaskStatus { state: TaskState::Working, message: Some(closing), ..update.status.clone() };
            events.push(Event::Status(StatusUpdate { status, ..update.clone() }));
            self.note_something_else();
        }
        if let Some(finished) = self.finished.take()
            && finished.is_superseded
            && due.is_empty()
            && update.status.state == TaskState::Completed
        {
            due.push(finished.artifact_id);
        }
        for artifact in due.iter().filter_map(|id| self.task.artifacts.by_id(id)) {
            events.push(Event::Artifact(ArtifactUpdate {
                task_id: update.task_id.clone(),
                context_id: update.context_id.clone(),
                artifact: artifact.clone(),
                last_chunk: true,
                ..ArtifactUpdate::default()
            }));
        }
        events.push(Event::Status(update));
        events
    }
}
