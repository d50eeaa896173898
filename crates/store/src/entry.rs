use std::sync::Arc;

use a2ax_proto::{ArtifactUpdate, Content, Event, Fields, Json, Message, Part, ProtocolError, StatusUpdate};

/// An entry's number in its task's log. The first is 1, so 0 is "before everything".
pub type Seq = u64;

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
    /// The agent turned the last input down, which leaves the task as it was before.
    Refused(ProtocolError),
    /// The agent's private state. No caller sees it.
    Checkpoint(Json),
    /// The run goes on through the pause that follows.
    Waiting,
    /// The run that went on through the pause has ended, and the pause stands.
    Rested,
    /// A server took over a task that no run was working on, and resumed it.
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
}

impl Input {
    /// A message with this key in its metadata is for the agent alone.
    pub const WITHHELD: &str = "urn:a2ax:withheld";

    /// The message as the task's history has it, where its caller and their webhooks can read it.
    pub fn filed(&self) -> Message {
        match self.message.metadata.get(Self::WITHHELD) {
            Some(_) => Message { parts: vec![Part::text("[withheld]")], ..self.message.clone() },
            None => self.message.clone(),
        }
    }
}

/// Consecutive entries of one log. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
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

    /// The entry with this number.
    pub fn get(&self, seq: Seq) -> Option<&Entry> {
        self.entries.get(usize::try_from(seq.checked_sub(self.after + 1)?).ok()?)
    }
}

/// Without these, a flood of empty chunks would pass every limit.
const ENTRY_OVERHEAD: usize = 64;
const PART_OVERHEAD: usize = 16;
/// The overhead covers a context id as long as a UUID, but a caller can choose a longer one.
const USUAL_ID_BYTES: usize = 36;

impl Entry {
    /// The event that subscribers and webhooks get for it, if any.
    pub fn to_event(&self) -> Option<Event> {
        match self {
            Self::Status(update) => Some(Event::Status(update.clone())),
            Self::Artifact(update) => Some(Event::Artifact(update.clone())),
            _ => None,
        }
    }

    /// About the bytes that it adds to its task as JSON, for limits.
    pub fn size(&self) -> usize {
        let of_message = |message: &Message| {
            let listed = message.extensions.len() + message.reference_task_ids.len();
            message.size() + encoding(&message.parts) + listed * PART_OVERHEAD
        };
        let context_id = match self {
            Self::Status(StatusUpdate { context_id, .. }) | Self::Artifact(ArtifactUpdate { context_id, .. }) => {
                context_id
            }
            _ => "",
        };
        ENTRY_OVERHEAD
            + context_id.len().saturating_sub(USUAL_ID_BYTES)
            + match self {
                Self::Input(input) => {
                    let lists = input.accepted_output_modes.iter().chain(&input.extensions);
                    let lists: usize = lists.map(|item| item.len() + PART_OVERHEAD).sum();
                    of_message(&input.message) + input.metadata.size() + input.extra.size() + lists
                }
                Self::Status(update) => {
                    let fields = update.metadata.size() + update.extra.size() + update.status.extra.size();
                    update.status.message.as_ref().map_or(0, of_message) + fields
                }
                Self::Artifact(update) => {
                    let fields = update.metadata.size() + update.extra.size();
                    let listed = update.artifact.extensions.len() * PART_OVERHEAD;
                    update.artifact.size() + encoding(&update.artifact.parts) + listed + fields
                }
                Self::Replied(message) => of_message(message),
                Self::Refused(error) => error.message.len(),
                Self::Checkpoint(state) => state.as_str().len(),
                Self::Waiting | Self::Rested | Self::Adopted => 0,
            }
    }
}

fn encoding(parts: &[Part]) -> usize {
    let base64 = |part: &Part| if let Content::Raw(bytes) = &part.content { bytes.len() / 3 } else { 0 };
    parts.iter().map(|part| PART_OVERHEAD + base64(part)).sum()
}
