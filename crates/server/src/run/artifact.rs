//! Writes an artifact in chunks.

use std::sync::Arc;

use a2ax_proto::{Artifact, ArtifactUpdate, Fields, Part, new_id};
use a2ax_store::Entry;

use super::{Stopped, writer::RunWriter};

/// Writes one artifact in chunks. It chooses the id and sets `append` and `lastChunk`.
pub struct ArtifactWriter {
    writer: Arc<RunWriter>,
    /// All of the artifact but its parts.
    header: Box<Artifact>,
    begun: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Chunk {
    More,
    Last,
}

impl ArtifactWriter {
    pub(super) fn new(writer: Arc<RunWriter>, name: String) -> Self {
        Self {
            writer,
            header: Box::new(Artifact { artifact_id: new_id(), name: Some(name), ..Artifact::default() }),
            begun: false,
        }
    }

    pub(super) fn with_id(mut self, id: String) -> Self {
        self.header.artifact_id = id;
        self
    }

    /// Makes even the first chunk add to what the artifact has.
    pub(super) fn appending(self) -> Self {
        Self { begun: true, ..self }
    }

    /// Describes the artifact for people.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.header.description = Some(description.into());
        self
    }

    /// Attaches metadata to the artifact.
    pub fn metadata(mut self, metadata: Fields) -> Self {
        self.header.metadata = metadata;
        self
    }

    /// The artifact's id.
    pub fn id(&self) -> &str {
        &self.header.artifact_id
    }

    /// Adds a chunk.
    pub async fn write(&mut self, part: impl Into<Part>) -> Result<(), Stopped> {
        self.chunk(vec![part.into()], Chunk::More).await
    }

    /// Makes the next chunk replace all that was written so far.
    pub fn start_over(&mut self) {
        self.begun = false;
    }

    /// Adds the last chunk.
    pub async fn finish(self, part: impl Into<Part>) -> Result<(), Stopped> {
        self.finish_with([part.into()]).await
    }

    /// Adds a last chunk of several parts. With none, an artifact that has begun ends with empty
    /// text, because a chunk must hold something.
    pub async fn finish_with(mut self, parts: impl IntoIterator<Item = Part>) -> Result<(), Stopped> {
        match parts.into_iter().collect::<Vec<_>>() {
            parts if !parts.is_empty() => self.chunk(parts, Chunk::Last).await,
            _ if self.begun => self.chunk(vec![Part::text("")], Chunk::Last).await,
            _ => Ok(()),
        }
    }

    fn chunk(&mut self, mut parts: Vec<Part>, position: Chunk) -> impl Future<Output = Result<(), Stopped>> {
        parts.shrink_to_fit();
        let append = self.begun;
        self.begun = true;
        let artifact =
            if append { Artifact::new(self.id(), parts) } else { Artifact { parts, ..Artifact::clone(&self.header) } };
        let last_chunk = position == Chunk::Last;
        let update = ArtifactUpdate { artifact, append, last_chunk, ..ArtifactUpdate::default() };
        self.writer.write(Entry::Artifact(update))
    }
}
