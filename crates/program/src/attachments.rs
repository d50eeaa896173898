//! The folder in which a program finds what was attached to its message.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use a2ax_proto::{Content, Message};
use serde::Serialize;
use tempfile::TempDir;

const MAX_NAME_BYTES: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Saved<'a> {
    path: PathBuf,
    name: Option<&'a str>,
    media_type: Option<&'a str>,
}

pub(super) fn private_folder() -> io::Result<TempDir> {
    let mut folder = tempfile::Builder::new();
    #[cfg(unix)]
    folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    folder.prefix("a2ax-").tempdir()
}

/// Writes every part but text: a file under its own name, data as `data.json`, and a link as a
/// `.url` file that holds it. Links are never fetched.
pub(super) async fn save<'a>(message: &'a Message, folder: &Path) -> io::Result<Vec<Saved<'a>>> {
    let (mut saved, mut taken) = (Vec::new(), HashSet::new());
    for (number, part) in message.parts.iter().enumerate() {
        let named = |otherwise| safe_name(part.filename.as_deref().unwrap_or_default(), otherwise);
        let (mut name, bytes): (_, &[u8]) = match &part.content {
            Content::Raw(bytes) => (named("file"), bytes),
            Content::Data(data) => (named("data.json"), data.as_str().as_bytes()),
            Content::Url(url) => (named("link") + ".url", url.as_bytes()),
            Content::Text(_) | Content::Unknown => continue,
        };
        // Some file systems ignore letter case.
        let plain = name.clone();
        let mut numbers = (number + 1..).step_by(message.parts.len());
        while !taken.insert(name.to_lowercase()) {
            name = format!("{}-{plain}", numbers.next().unwrap_or_default());
        }
        let path = folder.join(name);
        tokio::fs::write(&path, bytes).await?;
        saved.push(Saved { path, name: part.filename.as_deref(), media_type: part.media_type.as_deref() });
    }
    Ok(saved)
}

/// A name that stays in its folder, is not hidden, and is one plain word to a careless script.
fn safe_name(given: &str, otherwise: &str) -> String {
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let plain: String = last.chars().map(|c| if c.is_alphanumeric() || ".-_".contains(c) { c } else { '_' }).collect();
    // The end is kept, since the extension is there.
    let cut = (plain.len().saturating_sub(MAX_NAME_BYTES)..).find(|at| plain.is_char_boundary(*at)).unwrap_or_default();
    Some(plain[cut..].trim_start_matches(['.', '-'])).filter(|name| !name.is_empty()).unwrap_or(otherwise).to_owned()
}
