//! Whether the first events of a subscription may repeat its opening snapshot. Pure.
//!
//! a2a-sdk 1.4 stores an event before it tells subscribers, so one who joins in between gets it in
//! both. Events have no numbers, and a repeat looks just like new content that is the same.

use std::collections::{HashMap, HashSet};

use a2ax_proto::{Artifact, Event, Part, Task};

use super::digest::Digest;

/// How far back a chunk is looked for within a part, since an agent may join text as it stores it.
const TAIL_BYTES: usize = 4096;

/// Fingerprints of what a snapshot held.
pub(super) struct Overlap {
    artifacts: HashMap<String, Held>,
    messages: HashSet<Digest>,
}

struct Held {
    parts: HashSet<Digest>,
    tail: String,
}

impl Overlap {
    pub fn of(snapshot: &Task) -> Self {
        Self {
            artifacts: snapshot.artifacts.iter().map(|held| (held.artifact_id.clone(), Held::of(held))).collect(),
            messages: snapshot.history.iter().chain(&snapshot.status.message).map(Digest::of_message).collect(),
        }
    }

    pub fn may_hold(&self, event: &Event) -> bool {
        let holds = |message| self.messages.contains(&Digest::of_message(message));
        match event {
            Event::Artifact(chunk) => {
                let held = self.artifacts.get(&chunk.artifact.artifact_id).filter(|_| has_content(event));
                held.is_some_and(|held| chunk.artifact.parts.iter().all(|part| held.has(part)))
            }
            Event::Status(update) if !update.status.state.is_settled() => update.status.message.iter().any(holds),
            Event::Message(message) => holds(message),
            _ => false,
        }
    }
}

/// Events keep their order, so once a chunk with content is new, all later ones are.
pub(super) fn has_content(event: &Event) -> bool {
    matches!(event, Event::Artifact(chunk) if chunk.artifact.parts.iter().any(|part| part.as_text() != Some("")))
}

impl Held {
    fn of(artifact: &Artifact) -> Self {
        let last = artifact.parts.last().and_then(Part::as_text).unwrap_or_default();
        Self {
            parts: artifact.parts.iter().map(|part| Digest::default().part(part)).collect(),
            tail: last[last.floor_char_boundary(last.len().saturating_sub(TAIL_BYTES))..].to_owned(),
        }
    }

    fn has(&self, part: &Part) -> bool {
        self.parts.contains(&Digest::default().part(part))
            || part.as_text().is_some_and(|text| self.tail.contains(text))
    }
}
