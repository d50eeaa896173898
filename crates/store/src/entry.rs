//! The entries of a task's log, and their sizes.

use std::sync::Arc;

use a2ax_proto::{ArtifactUpdate, Content, Event, Fields, Json, Message, Part, ProtocolError, StatusUpdate, Timestamp};

use crate::TraceContext;

/// An entry's number in its task's log. The first is 1, so 0 is "before everything".
pub type Seq = u64;

/// A larger entry is not kept at hand for subscribers. Each reads it from the store when it has room.
pub const LARGE_ENTRY_BYTES: usize = 256 * 1024;

/// One step in the life of a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A caller's message. It joins the history with the next status, and until its first status
    /// a task does not exist for callers.
    Input(Arc<Input>),
    /// A new status.
    Status(StatusUpdate),
    /// An artifact, or a chunk of one.
    Artifact(ArtifactUpdate),
    /// The agent answered the first input with this message, and there will be no task.
    Replied(Message),
    /// The agent refused the last input, which leaves the task as it was before.
    Refused(ProtocolError),
    /// The agent's private state. No caller sees it.
    Checkpoint(Json),
    /// The next entry is a status that pauses the task, and the run keeps going during that pause.
    Waiting,
    /// The run that kept going during the pause has ended, and the task stays paused.
    WaitEnded,
    /// The task changed hands without a new status: a server took it over, or left it to the queue.
    Adopted,
}

/// A caller's message, with all that a run needs to start again from it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Input {
    /// The message.
    pub message: Message,
    /// The request's metadata.
    pub metadata: Fields,
    /// The media types that the caller can take.
    pub accepted_output_modes: Vec<String>,
    /// The extensions that the caller activated.
    pub extensions: Vec<String>,
    /// The request's fields that a2ax does not know.
    pub extra: Fields,
    /// When it arrived, if it answers a question. The time of a task's first message is in the task's id.
    pub received: Option<Timestamp>,
    /// The parent of every span of the work on it, if its task is traced.
    pub trace: Option<Box<TraceContext>>,
}

impl Input {
    /// A message with this key in its metadata is for the agent alone.
    pub const WITHHELD: &str = Message::WITHHELD_KEY;
    /// Under this key in a message's metadata, the server notes who decided on that answer.
    pub const DECIDED: &str = "urn:a2ax:decided";

    /// What is kept of a refused answer: which message it was, who decided on it, and what a later answer
    /// repeats: the task's trace, and what its caller can take.
    pub(crate) fn stub(&self) -> Self {
        let decided = self.message.metadata.get(Self::DECIDED).cloned();
        let message = Message {
            message_id: self.message.message_id.clone(),
            context_id: self.message.context_id.clone(),
            task_id: self.message.task_id.clone(),
            role: self.message.role,
            parts: vec![Part::text("[refused]")],
            metadata: decided.into_iter().map(|mark| (Self::DECIDED, mark)).collect(),
            ..Message::default()
        };
        Self {
            message,
            accepted_output_modes: self.accepted_output_modes.clone(),
            extensions: self.extensions.clone(),
            received: self.received,
            trace: self.trace.clone(),
            ..Self::default()
        }
    }

    /// The message as the task's history has it, where its caller and their webhooks can read it.
    pub fn for_history(&self) -> Message {
        if self.message.metadata.get(Self::WITHHELD).is_none() {
            return self.message.clone();
        }
        // Some frameworks take their answers in the metadata, so only a2ax's own marks are kept of it.
        let marks = self.message.metadata.iter().filter(|(key, _)| key.starts_with("urn:a2ax:"));
        let metadata = marks.map(|(key, value)| (key, value.clone())).collect();
        Message { parts: vec![Part::text("[withheld]")], metadata, ..self.message.clone() }
    }
}

/// Consecutive entries of one log. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Batch {
    /// The number before the first entry's.
    pub after: Seq,
    /// The entries.
    pub entries: Arc<[Entry]>,
}

impl Batch {
    /// The last entry's number.
    pub fn end(&self) -> Seq {
        self.after + self.entries.len() as Seq
    }

    /// The size of its largest entry, which is what a reader copies at one time.
    pub(crate) fn largest_entry(&self) -> usize {
        self.entries.iter().map(Entry::size).max().unwrap_or(0)
    }

    /// The entry with this number.
    pub fn get(&self, seq: Seq) -> Option<&Entry> {
        let index = seq.checked_sub(self.after + 1)?;
        self.entries.get(usize::try_from(index).ok()?)
    }
}

/// Added to the size of each entry. Otherwise a flood of empty chunks would never reach a limit.
const ENTRY_OVERHEAD: usize = 64;
/// Added for each part and each item of a list, for the same reason.
const ITEM_OVERHEAD: usize = 16;
/// The entry's overhead covers a context id as long as a UUID. A caller can choose a longer one.
const USUAL_ID_BYTES: usize = 36;

impl Entry {
    /// The event that subscribers and webhooks get for it, if any.
    pub fn to_event(&self) -> Option<Event> {
        let mut entry = self.clone();
        entry.remove_time_mark();
        match entry {
            Self::Status(update) => Some(Event::Status(update)),
            Self::Artifact(update) => Some(Event::Artifact(update)),
            _ => None,
        }
    }

    /// About how many bytes it adds to its task as JSON. Limits are measured in this.
    pub fn size(&self) -> usize {
        let payload = match self {
            Self::Input(input) => input_size(input),
            Self::Status(update) => status_size(update),
            Self::Artifact(update) => artifact_size(update),
            Self::Replied(message) => message_size(message),
            Self::Refused(error) => error.message.len(),
            Self::Checkpoint(state) => state.as_str().len(),
            Self::Waiting | Self::WaitEnded | Self::Adopted => 0,
        };
        ENTRY_OVERHEAD + payload
    }
}

pub(crate) fn input_size(input: &Input) -> usize {
    let items = input.accepted_output_modes.iter().chain(&input.extensions);
    let lists: usize = items.map(|item| item.len() + ITEM_OVERHEAD).sum();
    let trace = input.trace.as_ref().map_or(0, |trace| trace.traceparent.len() + trace.tracestate.len());
    message_size(&input.message) + input.metadata.size() + input.extra.size() + lists + trace
}

fn status_size(update: &StatusUpdate) -> usize {
    let message = update.status.message.as_ref().map_or(0, message_size);
    let fields = update.metadata.size() + update.extra.size() + update.status.extra.size();
    message + fields + context_id_excess(&update.context_id)
}

fn artifact_size(update: &ArtifactUpdate) -> usize {
    let artifact = &update.artifact;
    let overhead = parts_overhead(&artifact.parts) + artifact.extensions.len() * ITEM_OVERHEAD;
    let fields = update.metadata.size() + update.extra.size();
    artifact.size() + overhead + fields + context_id_excess(&update.context_id)
}

fn message_size(message: &Message) -> usize {
    let items = message.extensions.len() + message.reference_task_ids.len();
    message.size() + parts_overhead(&message.parts) + items * ITEM_OVERHEAD
}

fn context_id_excess(context_id: &str) -> usize {
    context_id.len().saturating_sub(USUAL_ID_BYTES)
}

/// What JSON adds to these parts. Base64 makes raw bytes a third longer.
fn parts_overhead(parts: &[Part]) -> usize {
    let overhead = |part: &Part| match &part.content {
        Content::Raw(bytes) => ITEM_OVERHEAD + bytes.len() / 3,
        _ => ITEM_OVERHEAD,
    };
    parts.iter().map(overhead).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_has_neither_the_parts_nor_the_metadata_of_a_withheld_answer() {
        let mut message = Message::user("hunter2");
        message.metadata.insert(Input::WITHHELD, "yes");
        message.metadata.insert("https://kagent.dev/extensions/hitl/v1", "hunter2");
        let shown = Input { message, ..Input::default() }.for_history();
        assert!(!format!("{shown:?}").contains("hunter2"));
        assert!(shown.metadata.get(Input::WITHHELD).is_some());
    }
}
