//! The folder in which a program finds what was attached to its message, and its conversation.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use a2ax_proto::{Content, Message};
use serde::Serialize;
use tempfile::TempDir;

const MAX_NAME_BYTES: usize = 200;

/// A part of the message, saved as a file.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Attachment<'a> {
    path: PathBuf,
    name: Option<&'a str>,
    media_type: Option<&'a str>,
}

/// The files of one run, which are removed when this is dropped.
pub(crate) struct RunFolder {
    root: TempDir,
    /// The folder for the attachments. It holds nothing else, since programs list it.
    pub files: PathBuf,
    pub conversation: PathBuf,
}

impl RunFolder {
    pub fn new() -> io::Result<Self> {
        let root = private_folder()?;
        let files = root.path().join("files");
        #[cfg_attr(not(unix), expect(unused_mut))]
        let mut folder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.create(&files)?;
        Ok(Self { files, conversation: root.path().join("conversation.json"), root })
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }
}

pub(crate) fn private_folder() -> io::Result<TempDir> {
    let mut folder = tempfile::Builder::new();
    #[cfg(unix)]
    folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    folder.prefix("a2ax-").tempdir()
}

/// Writes every part but text: a file under its own name, data as `data.json`, and a link as a
/// `.url` file that holds it. Links are never fetched.
pub(crate) async fn save<'a>(message: &'a Message, folder: &Path) -> io::Result<Vec<Attachment<'a>>> {
    let mut saved = Vec::new();
    let mut taken = HashSet::new();
    for (number, part) in message.parts.iter().enumerate() {
        let named = |otherwise| safe_name(part.filename.as_deref().unwrap_or_default(), otherwise);
        let (mut name, bytes): (_, &[u8]) = match &part.content {
            Content::Raw(bytes) => (named("file"), bytes),
            Content::Data(data) => (named("data.json"), data.as_str().as_bytes()),
            Content::Url(url) => (named("link") + ".url", url.as_bytes()),
            Content::Text(_) | Content::Unknown => continue,
        };
        // A name that is taken gets a number in front, from a series that no other part uses. Names are
        // compared in lower case, since some file systems ignore case.
        let plain = name.clone();
        let mut numbers = (number + 1..).step_by(message.parts.len());
        while !taken.insert(name.to_lowercase()) {
            name = format!("{}-{plain}", numbers.next().unwrap_or_default());
        }
        let path = folder.join(name);
        tokio::fs::write(&path, bytes).await?;
        saved.push(Attachment { path, name: part.filename.as_deref(), media_type: part.media_type.as_deref() });
    }
    Ok(saved)
}

/// A name that allows no path traversal, is not hidden, and needs no quoting in a shell script.
fn safe_name(given: &str, otherwise: &str) -> String {
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let plain: String = last.chars().map(|c| if c.is_alphanumeric() || ".-_".contains(c) { c } else { '_' }).collect();
    // The end is kept, since the extension is there.
    let cut = (plain.len().saturating_sub(MAX_NAME_BYTES)..).find(|at| plain.is_char_boundary(*at)).unwrap_or_default();
    let name = plain[cut..].trim_start_matches(['.', '-']);
    if name.is_empty() { otherwise.to_owned() } else { name.to_owned() }
}
