//! The files that a task or a direct reply holds.

use std::collections::HashSet;

use super::Reading;
use crate::{Bytes, Content, Part};

/// A file that an agent sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct File<'a> {
    /// The name of the artifact that holds it.
    pub artifact_name: Option<&'a str>,
    /// Its first part, which has its name and its type.
    pub first: &'a Part,
    /// All of its parts, in order. There are several if it came in chunks.
    pub chunks: &'a [Part],
}

impl File<'_> {
    /// Its content. A file that is given by its URL has none.
    pub fn bytes(&self) -> Bytes {
        match (self.chunks, &self.first.content) {
            (_, Content::Url(_)) => Bytes::new(),
            ([_], Content::Raw(bytes)) => bytes.clone(),
            (chunks, _) => chunks.iter().map(content_of).collect::<Vec<_>>().concat().into(),
        }
    }

    /// The length of its content.
    pub fn size(&self) -> usize {
        let chunks = self.chunks.iter().filter(|chunk| !matches!(chunk.content, Content::Url(_)));
        chunks.map(|chunk| content_of(chunk).len()).sum()
    }
}

impl<'a> Reading<'a> {
    /// The files of the artifacts, and those in the agent's messages since the caller last spoke.
    pub fn files(&self) -> Vec<File<'a>> {
        let mut files = Vec::new();
        for artifact in self.artifacts {
            for chunks in artifact.contents() {
                if let Some(first) = chunks.first().filter(|first| first.is_file()) {
                    files.push(File { artifact_name: artifact.name.as_deref(), first, chunks });
                }
            }
        }
        let said: Vec<&Part> = self.said().flat_map(|message| &message.parts).filter(|part| part.is_file()).collect();
        if said.is_empty() {
            return files;
        }
        // An agent may send a file in a status and again in an artifact.
        let identity = |part: &'a Part| (part.filename.as_deref(), content_of(part));
        let in_artifacts: HashSet<_> = files.iter().map(|file| identity(file.first)).collect();
        for first in said.into_iter().filter(|part| !in_artifacts.contains(&identity(part))) {
            files.push(File { artifact_name: None, first, chunks: std::slice::from_ref(first) });
        }
        files
    }

    /// Text that is not UTF-8 has to travel as a file.
    pub(super) fn text_of_only_file(&self) -> Option<String> {
        let [file] = self.files()[..] else { return None };
        let media_type = file.first.media_type.as_deref()?;
        if !media_type.starts_with("text/plain") && media_type != "application/octet-stream" {
            return None;
        }
        let bytes = file.bytes();
        let has_control_bytes = bytes.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
        (!has_control_bytes).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn content_of(part: &Part) -> &[u8] {
    match &part.content {
        Content::Text(text) | Content::Url(text) => text.as_bytes(),
        Content::Raw(bytes) => bytes,
        Content::Data(data) => data.as_str().as_bytes(),
        Content::Unknown => &[],
    }
}
