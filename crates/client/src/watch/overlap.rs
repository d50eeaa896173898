//! Whether the first events of a subscription may repeat its opening snapshot.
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

/// What the snapshot held of one artifact.
struct Held {
    parts: HashSet<Digest>,
    /// The end of its last part.
    tail: String,
}

impl Overlap {
    pub fn of(snapshot: &Task) -> Self {
        Self {
            artifacts: snapshot.artifacts.iter().map(|held| (held.artifact_id.clone(), Held::of(held))).collect(),
            messages: snapshot.history.iter().chain(&snapshot.status.message).map(Digest::of_message).collect(),
        }
    }

    /// Whether the snapshot may have held this event already.
    pub fn may_hold(&self, event: &Event) -> bool {
        let holds = |message| self.messages.contains(&Digest::of_message(message));
        match event {
            Event::Artifact(chunk) if has_content(event) => {
                let held = self.artifacts.get(&chunk.artifact.artifact_id);
                held.is_some_and(|held| chunk.artifact.parts.iter().all(|part| held.has(part)))
            }
            Event::Status(update) if !update.status.state.is_settled() => {
                update.status.message.as_ref().is_some_and(holds)
            }
            Event::Message(message) => holds(message),
            _ => false,
        }
    }
}

/// Whether it is a chunk that is not empty. Events keep their order, so once such a chunk is new, all later events are.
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

#[cfg(test)]
mod tests {
    use a2ax_proto::{
        TaskState::{self, Completed, Working},
        TaskStatus,
    };

    use super::*;
    use crate::watch::fixtures::{chunk, said, status, task};

    fn saying(state: TaskState, text: &str) -> TaskStatus {
        TaskStatus { message: Some(said(text)), ..state.into() }
    }

    #[test]
    fn a_chunk_may_be_held_as_a_whole_part_or_within_the_last_one() {
        let overlap = Overlap::of(&task(Working, &["first", "joined text"]));
        let cases =
            [("+first", true), ("=first", true), ("+ed te", true), ("+fir", false), ("+new", false), ("+", false)];
        for (word, may_hold) in cases {
            assert_eq!(overlap.may_hold(&chunk(word)), may_hold, "{word}");
        }
        assert!(!Overlap::of(&task(Working, &[])).may_hold(&chunk("+first")));
    }

    #[test]
    fn only_the_end_of_a_long_part_is_searched() {
        // The searched end would begin inside a character.
        let long = format!("start{}end", "é".repeat(TAIL_BYTES));
        let overlap = Overlap::of(&task(Working, &[&long]));
        assert!(overlap.may_hold(&chunk("+éend")));
        assert!(!overlap.may_hold(&chunk("+start")));
    }

    #[test]
    fn a_message_may_be_held_in_the_history_or_the_status_but_the_end_of_a_turn_is_always_new() {
        let snapshot = Task { history: vec![said("early")], status: saying(Working, "late"), ..task(Working, &[]) };
        let overlap = Overlap::of(&snapshot);
        let cases = [
            (Event::Message(said("early")), true),
            (status(saying(Working, "early")), true),
            (status(saying(Working, "late")), true),
            (Event::Message(said("new")), false),
            (status(Working), false),
            (status(saying(Completed, "late")), false),
            (Event::Task(snapshot), false),
        ];
        for (event, may_hold) in cases {
            assert_eq!(overlap.may_hold(&event), may_hold, "{event:?}");
        }
    }
}
