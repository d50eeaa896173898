//! Takes back the output that earlier runs on a message wrote after their last checkpoint.
//!
//! A2A can replace an artifact but not remove one. So each is replaced with what it held at the checkpoint, or with
//! empty text, and the new run writes under the same ids. Stored tasks and live readers then agree, in any client.

use std::{collections::HashSet, mem, sync::Arc};

use a2ax_proto::{Artifact, ArtifactUpdate, Event, Json, Part, Task};
use a2ax_store::Entry;

use super::{ArtifactWriter, Run, RunWriter, Stopped};
use crate::AgentError;

/// An artifact is written again in chunks of about this size, since all of it may not fit into one event.
const CHUNK_BYTES: usize = 64 * 1024;

/// A run's output after [`Run::roll_back`]. Begin its artifacts here.
pub struct RolledBack {
    writer: Arc<RunWriter>,
    /// The artifacts that the run may go on with, oldest first.
    reusable: Vec<Reusable>,
}

struct Reusable {
    id: String,
    name: Option<String>,
    /// Whether it has content from before the checkpoint.
    has_begun: bool,
}

/// A task's artifacts as of its last checkpoint or message, and the chunks that came after that.
#[derive(Default)]
struct Written {
    kept: Task,
    /// The kept artifacts that were begun for the last message, and lack their last chunk.
    open: HashSet<String>,
    unsaved: Vec<ArtifactUpdate>,
}

impl Run {
    /// Takes back the artifacts and chunks that earlier runs on this message wrote after their last
    /// [`save`](Run::save), so that two answers are never spliced. Call it before writing anything. Unless the run
    /// [is resumed](Run::is_resumed), it does nothing.
    pub async fn roll_back(&self) -> Result<RolledBack, AgentError> {
        let Written { kept, open, unsaved } =
            if self.is_resumed() { self.written().await? } else { Written::default() };
        let mut reusable = Vec::new();
        for artifact in kept.artifacts.iter().filter(|artifact| open.contains(&artifact.artifact_id)) {
            reusable.push(Reusable { id: artifact.artifact_id.clone(), name: artifact.name.clone(), has_begun: true });
        }
        let mut replaced = HashSet::new();
        for ArtifactUpdate { artifact: Artifact { artifact_id: id, name, .. }, .. } in unsaved {
            if !replaced.insert(id.clone()) {
                continue;
            }
            match kept.artifacts.by_id(&id) {
                Some(artifact) => self.write_again(artifact.clone()).await?,
                None => {
                    self.write_again(Artifact::new(&id, [Part::text("")])).await?;
                    reusable.push(Reusable { id, name, has_begun: false });
                }
            }
        }
        Ok(RolledBack { writer: self.0.writer.clone(), reusable })
    }

    /// Like [`save`](Run::save), but without waiting. If the run returns next, the state is committed together with its
    /// outcome, so no later attempt gets the state of a question that was never asked.
    pub fn save_with_outcome(&self, state: Json) {
        // The entry is queued at once. The future would only wait for room in the queue.
        drop(self.0.writer.write(Entry::Checkpoint(state)));
    }

    async fn written(&self) -> Result<Written, AgentError> {
        let mut written = Written::default();
        written.kept.id.clone_from(&self.task().id);
        let mut seq = 0;
        while let Some(batch) = self.read_patiently(|| self.0.store.read(&self.0.key, seq)).await? {
            while let Some(entry) = batch.get(seq + 1) {
                written.add(entry)?;
                seq += 1;
            }
        }
        Ok(written)
    }

    async fn write_again(&self, mut header: Artifact) -> Result<(), Stopped> {
        let mut parts = mem::take(&mut header.parts).into_iter().peekable();
        let id = header.artifact_id.clone();
        let mut update = ArtifactUpdate { artifact: header, ..ArtifactUpdate::default() };
        let mut bytes = 0;
        while let Some(part) = parts.next() {
            bytes += part.size();
            update.artifact.parts.push(part);
            if parts.peek().is_none_or(|next| bytes + next.size() > CHUNK_BYTES) {
                let next = ArtifactUpdate { artifact: Artifact::new(&id, []), append: true, ..Default::default() };
                self.0.writer.write(Entry::Artifact(mem::replace(&mut update, next))).await?;
                bytes = 0;
            }
        }
        Ok(())
    }
}

impl Written {
    fn add(&mut self, entry: &Entry) -> Result<(), AgentError> {
        match entry {
            Entry::Artifact(chunk) => self.unsaved.push(chunk.clone()),
            Entry::Checkpoint(_) => self.keep_unsaved()?,
            Entry::Input(_) => {
                self.keep_unsaved()?;
                self.open.clear();
            }
            _ => {}
        }
        Ok(())
    }

    fn keep_unsaved(&mut self) -> Result<(), AgentError> {
        for chunk in self.unsaved.drain(..) {
            if chunk.last_chunk {
                self.open.remove(&chunk.artifact.artifact_id);
            } else {
                self.open.insert(chunk.artifact.artifact_id.clone());
            }
            self.kept.apply(Event::Artifact(chunk))?;
        }
        Ok(())
    }
}

impl RolledBack {
    /// Like [`Run::artifact`], but it goes on with an artifact of this name that was unfinished at the checkpoint, or
    /// takes the place of one that was taken back.
    pub fn artifact(&mut self, name: &str) -> ArtifactWriter {
        let writer = ArtifactWriter::new(self.writer.clone(), name.into());
        match self.reusable.iter().position(|artifact| artifact.name.as_deref() == Some(name)) {
            Some(at) => {
                let Reusable { id, has_begun, .. } = self.reusable.remove(at);
                if has_begun { writer.with_id(id).appending() } else { writer.with_id(id) }
            }
            None => writer,
        }
    }
}
