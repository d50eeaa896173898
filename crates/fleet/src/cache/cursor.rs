//! A subscriber's position in a cached task. It copies only what the subscriber has not seen, so a
//! slow one costs no memory and a chunk costs the same however large its artifact is.

use a2ax_proto::{Artifact, ArtifactUpdate, Event};

use super::entry::TaskEntry;
use crate::Error;

/// Reads a whole task: the task itself, then its changes.
#[derive(Default)]
pub(crate) struct TaskCursor {
    task_id: String,
    revision: u64,
    artifacts: Vec<ArtifactCursor>,
}

/// Reads one artifact.
#[derive(Clone, Copy, Default)]
pub(crate) struct ArtifactCursor {
    revision: u64,
    generation: u64,
    /// How many parts of this generation have been read.
    parts: usize,
}

impl TaskCursor {
    /// `None` when there is nothing new.
    pub fn next(&mut self, entry: &TaskEntry) -> Result<Option<Event>, Error> {
        if self.task_id != entry.task.id {
            return self.open(entry).map(Some);
        }
        loop {
            let status = entry.recent.iter().find(|(revision, _)| *revision > self.revision);
            let chunk = entry.chunked.range(self.revision + 1..).next();
            // Whichever of the two came first is next.
            let chunk = chunk.filter(|(chunk, _)| status.is_none_or(|(status, _)| *chunk < status));
            let Some((&revision, &at)) = chunk else {
                let Some((revision, event)) = status else { return Ok(None) };
                self.revision = *revision;
                return Ok(Some(event.clone()));
            };
            // New artifacts come in the list's order and not that of their last chunks, so that the
            // subscriber's own list ends up the same.
            let next = at.min(self.artifacts.len());
            if next == self.artifacts.len() {
                self.artifacts.push(ArtifactCursor::default());
            }
            if next == at {
                self.revision = revision;
            }
            if let Some(chunk) = self.artifacts[next].next(entry, next)? {
                return Ok(Some(Event::Artifact(chunk)));
            }
        }
    }

    fn open(&mut self, entry: &TaskEntry) -> Result<Event, Error> {
        let mut snapshot = entry.snapshot();
        if let Some(id) = snapshot.missing.pop() {
            return Err(Error::Evicted(id));
        }
        let at_end = entry.artifact_meta.iter().zip(&entry.task.artifacts).map(|(meta, artifact)| ArtifactCursor {
            revision: meta.revision,
            generation: meta.generation,
            parts: artifact.parts.len(),
        });
        *self = Self { task_id: entry.task.id.clone(), revision: entry.revision, artifacts: at_end.collect() };
        Ok(Event::Task(snapshot.task))
    }
}

impl ArtifactCursor {
    /// All that is new in the artifact at this position in the list, as one chunk.
    pub fn next(&mut self, entry: &TaskEntry, at: usize) -> Result<Option<ArtifactUpdate>, Error> {
        let meta = entry.artifact_meta[at];
        let artifact = &entry.task.artifacts[at];
        if meta.revision == self.revision {
            return Ok(None);
        }
        if meta.evicted {
            return Err(Error::Evicted(artifact.artifact_id.clone()));
        }
        let append = meta.generation == self.generation;
        let unread = if append {
            let parts = artifact.parts[self.parts..].to_vec();
            Artifact { name: artifact.name.clone(), ..Artifact::new(&artifact.artifact_id, parts) }
        } else {
            artifact.clone()
        };
        *self = Self { revision: meta.revision, generation: meta.generation, parts: artifact.parts.len() };
        Ok(Some(ArtifactUpdate {
            task_id: entry.task.id.clone(),
            context_id: entry.task.context_id.clone(),
            artifact: unread,
            append,
            last_chunk: meta.whole,
            ..ArtifactUpdate::default()
        }))
    }
}
