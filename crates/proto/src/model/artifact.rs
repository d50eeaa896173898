//! An artifact, and a task's list of them.

use std::{collections::HashMap, fmt, ops::Deref};

use serde::Deserializer;

use crate::{
    Fields, Part,
    wire::{Read, object},
};

/// One output of a task.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Artifact {
    /// Unique within the task.
    pub artifact_id: String,
    /// A name for people.
    pub name: Option<String>,
    /// A description for people.
    pub description: Option<String>,
    /// Its content.
    pub parts: Vec<Part>,
    /// Anything else that the agent attached.
    pub metadata: Fields,
    /// The URIs of the extensions that contributed to it.
    pub extensions: Vec<String>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

impl Artifact {
    /// An artifact with this id and these parts.
    pub fn new(id: impl Into<String>, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { artifact_id: id.into(), parts: parts.into_iter().collect(), ..Self::default() }
    }

    /// The bytes that it carries, for limits.
    pub fn size(&self) -> usize {
        let labels = self.name.iter().chain(&self.description).chain(&self.extensions).chain([&self.artifact_id]);
        self.parts.iter().map(Part::size).chain(labels.map(String::len)).sum::<usize>()
            + self.metadata.size()
            + self.extra.size()
    }
}

object!(Artifact, "an artifact" {
    artifact_id: "artifactId" | "artifact_id" => required,
    name: "name",
    description: "description",
    parts: "parts" => required,
    metadata: "metadata",
    extensions: "extensions",
    ..extra
});

/// A task's artifacts in order of arrival. Reads as a slice, and finds one by id in constant time.
#[derive(Clone, Default)]
pub struct Artifacts {
    list: Vec<Artifact>,
    /// Empty while the list is short enough to search. Boxed to keep tasks small.
    #[expect(clippy::box_collection)]
    index: Option<Box<HashMap<String, usize>>>,
}

const SEARCHED_UP_TO: usize = 8;

impl Artifacts {
    /// The artifact with this id.
    pub fn by_id(&self, id: &str) -> Option<&Artifact> {
        self.list.get(self.position(id)?)
    }

    /// Adds an artifact at the end.
    pub fn push(&mut self, artifact: Artifact) {
        self.list.push(artifact);
        if self.list.len() > SEARCHED_UP_TO {
            let from = if self.index.is_some() { self.list.len() - 1 } else { 0 };
            let ids = self.list[from..].iter().map(|artifact| artifact.artifact_id.clone());
            self.index.get_or_insert_default().extend(ids.zip(from..));
        }
    }

    /// Callers must leave the id as it is.
    pub(crate) fn by_id_mut(&mut self, id: &str) -> Option<&mut Artifact> {
        let position = self.position(id)?;
        self.list.get_mut(position)
    }

    pub(crate) fn parts_mut(&mut self) -> impl Iterator<Item = &mut Part> {
        self.list.iter_mut().flat_map(|artifact| &mut artifact.parts)
    }

    /// Where the artifact with this id is in the list.
    pub fn position(&self, id: &str) -> Option<usize> {
        match &self.index {
            Some(index) => index.get(id).copied(),
            None => self.list.iter().rposition(|artifact| artifact.artifact_id == id),
        }
    }
}

impl Deref for Artifacts {
    type Target = [Artifact];

    fn deref(&self) -> &[Artifact] {
        &self.list
    }
}

impl FromIterator<Artifact> for Artifacts {
    fn from_iter<I: IntoIterator<Item = Artifact>>(artifacts: I) -> Self {
        let mut all = Self::default();
        for artifact in artifacts {
            all.push(artifact);
        }
        all
    }
}

impl IntoIterator for Artifacts {
    type Item = Artifact;
    type IntoIter = std::vec::IntoIter<Artifact>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}

impl<'a> IntoIterator for &'a Artifacts {
    type Item = &'a Artifact;
    type IntoIter = std::slice::Iter<'a, Artifact>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.iter()
    }
}

impl PartialEq for Artifacts {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl Eq for Artifacts {}

impl fmt::Debug for Artifacts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list.fmt(f)
    }
}

impl Read for Artifacts {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Vec::read(input).map(Self::from_iter)
    }
}
