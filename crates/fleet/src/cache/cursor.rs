//! A subscriber's place in a cached task. It copies only what the subscriber has not seen, so a
//! slow one costs no memory and a chunk costs the same however large its artifact is. Pure.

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
    parts: usize,
}

impl TaskCursor {
    /// `None` when there is nothing new.
    pub fn next(&mut self, entry: &TaskEntry) -> Result<Option<Event>, Error> {
        if self.task_id != entry.task.id {
            return self.open(entry).map(Some);
        }
        loop {
            let told = entry.recent.iter().find(|(revision, _)| *revision > self.revision);
            let chunked = entry.chunked.range(self.revision + 1..).next();
            let Some((&revision, &at)) = chunked.filter(|(chunk, _)| told.is_none_or(|(status, _)| *chunk < status))
            else {
                return Ok(told.map(|(revision, event)| {
                    self.revision = *revision;
                    event.clone()
                }));
            };
            // New artifacts are told in the order in which they came, not that of their last chunks.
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
    /// All that is new in the artifact at this place in the list, as one chunk.
    pub fn next(&mut self, entry: &TaskEntry, at: usize) -> Result<Option<ArtifactUpdate>, Error> {
        let (meta, artifact) = (entry.artifact_meta[at], &entry.task.artifacts[at]);
        if meta.revision == self.revision {
            return Ok(None);
        }
        if meta.evicted {
            return Err(Error::Evicted(artifact.artifact_id.clone()));
        }
        let append = meta.generation == self.generation;
        let news = match append {
            true => Artifact {
                name: artifact.name.clone(),
                ..Artifact::new(&artifact.artifact_id, artifact.parts[self.parts..].to_vec())
            },
            false => artifact.clone(),
        };
        *self = Self { revision: meta.revision, generation: meta.generation, parts: artifact.parts.len() };
        let (task_id, context_id) = (entry.task.id.clone(), entry.task.context_id.clone());
        Ok(Some(ArtifactUpdate {
            task_id,
            context_id,
            artifact: news,
            append,
            last_chunk: meta.whole,
            ..ArtifactUpdate::default()
        }))
    }
}
