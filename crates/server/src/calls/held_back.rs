//! A stream for a client that adds every chunk to its text, from an agent that may take its output back. Pure.
//!
//! A later attempt replaces what an earlier one wrote, and ag2 1.2 and agno 3.1 would splice the two. So they get each
//! artifact once, when the turn ends.

use std::mem;

use a2ax_proto::{ArtifactUpdate, Event, Task};

#[derive(Default)]
pub(super) struct HeldBack {
    /// Only its id and the artifacts that have not been sent.
    task: Task,
    /// At least the size of `task`.
    pub kept_bytes: usize,
}

impl HeldBack {
    /// The events to send in place of this one.
    pub fn adapt(&mut self, event: Event) -> Vec<Event> {
        match event {
            Event::Artifact(mut chunk) => {
                self.task.id.clone_from(&chunk.task_id);
                self.kept_bytes += chunk.artifact.size();
                self.task.join_text_of(&mut chunk);
                self.task.apply(Event::Artifact(chunk)).ok();
                Vec::new()
            }
            Event::Status(update) if update.status.state.is_settled() => {
                let mut events = Vec::new();
                for artifact in mem::take(self).task.artifacts {
                    events.push(Event::Artifact(ArtifactUpdate {
                        task_id: update.task_id.clone(),
                        context_id: update.context_id.clone(),
                        artifact,
                        last_chunk: true,
                        ..ArtifactUpdate::default()
                    }));
                }
                events.push(Event::Status(update));
                events
            }
            other => vec![other],
        }
    }
}
