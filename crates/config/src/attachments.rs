//! Names and writes the files that an agent sent. Its names are suggestions: none can leave the folder,
//! hide in it, or overwrite anything.

use std::{
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use a2ax_client::{Client, Outcome};
use a2ax_proto::{Content, Part, plain_text::is_unsafe_on_screen, reading};
use percent_encoding::percent_decode_str;
use tempfile::{Builder, NamedTempFile};

use crate::Error;

/// Most file systems allow 255 bytes, and a number may be added.
const MAX_STEM_BYTES: usize = 200;
const MAX_EXTENSION_BYTES: usize = 20;

/// A file, with a name made from the one that the agent suggests.
#[non_exhaustive]
pub struct Attachment<'a> {
    /// Safe as the name of a file on any system.
    pub name: String,
    /// Its content.
    pub file: reading::File<'a>,
}

impl Attachment<'_> {
    /// Saves it under a name that did not exist, and gives that path and its size. A linked file is streamed to the
    /// disk. `copies` counts the names that have been tried for files of this name, so that many take no longer each.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be downloaded or written. Half a file never gets the name, even if this is dropped.
    pub async fn save(&self, client: &Client, folder: &Path, copies: &mut usize) -> Result<(PathBuf, usize), Error> {
        let wanted = folder.join(&self.name);
        // Unlike a usual temporary file, this one gets the permissions of any new file.
        let create = |path: &Path| File::create_new(path);
        let partial = Builder::new().prefix(".a2ax-").make_in(folder, create).map_err(Error::write(&wanted))?;
        let write = |offset: usize, piece: &[u8]| {
            let mut file = partial.as_file();
            file.seek(SeekFrom::Start(offset as u64)).and_then(|_| file.write_all(piece)).map_err(Error::write(&wanted))
        };
        let size = match &self.file.first.content {
            Content::Url(url) => client.stream_file(url, write).await?,
            _ => write(0, &self.file.bytes()).map(|()| self.file.size())?,
        };
        partial.as_file().set_len(size as u64).map_err(Error::write(&wanted))?;
        Ok((self.give_name(partial, folder, copies)?, size))
    }

    fn give_name(&self, mut file: NamedTempFile, folder: &Path, copies: &mut usize) -> Result<PathBuf, Error> {
        let (stem, extension) = split_extension(&self.name);
        loop {
            *copies += 1;
            let path =
                folder.join(if *copies == 1 { self.name.clone() } else { format!("{stem}-{copies}{extension}") });
            // This also refuses to follow a link that someone left under that name.
            match file.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => file = taken.file,
                Err(failed) => return Err(Error::write(&path)(failed.error)),
            }
        }
    }
}

/// The files of a task or a direct answer.
pub fn attachments(outcome: &Outcome) -> Vec<Attachment<'_>> {
    let files = outcome.reading().files().into_iter();
    files.map(|file| Attachment { name: name_of(file.first, file.artifact_name), file }).collect()
}

/// The last segment of a URL's path, given what follows its `://`.
pub fn name_in_url(after_scheme: &str) -> Option<String> {
    let (_, name) = after_scheme.split(['?', '#']).next()?.rsplit_once('/')?;
    Some(percent_decode_str(name).decode_utf8_lossy().into_owned()).filter(|name| !name.is_empty())
}

fn name_of(part: &Part, artifact_name: Option<&str>) -> String {
    let in_url = || match &part.content {
        Content::Url(url) => name_in_url(url.split_once("://").map_or(url, |(_, rest)| rest)),
        _ => None,
    };
    // fasta2a 0.6 has no field for the name, so its agents use the metadata.
    let named = part.filename.clone().or_else(|| part.metadata.parse("name")).or_else(in_url);
    let made_up = || {
        let stem = artifact_name.unwrap_or("file");
        match part.media_type.as_deref().and_then(extension_for) {
            Some(extension) if !stem.contains('.') => format!("{stem}.{extension}"),
            _ => stem.to_owned(),
        }
    };
    safe_file_name(&named.unwrap_or_else(made_up))
}

/// `mime_guess` lists extensions alphabetically, so the one that matches the subtype goes first.
fn extension_for(media_type: &str) -> Option<&'static str> {
    match media_type.split(';').next()?.trim() {
        "text/plain" => Some("txt"),
        "application/octet-stream" => Some("bin"),
        essence => {
            let known = mime_guess::get_mime_extensions_str(essence)?;
            known.iter().find(|extension| essence.ends_with(**extension)).or(known.first()).copied()
        }
    }
}

fn safe_file_name(suggested: &str) -> String {
    let last = suggested.rsplit(['/', '\\']).next().unwrap_or_default().trim().trim_end_matches(['.', ' ']);
    let name = last
        .replace(|letter: char| letter.is_control() || is_unsafe_on_screen(letter) || "<>:\"|?*".contains(letter), "_");
    let (stem, extension) = split_extension(if name.is_empty() { "file" } else { &name });
    let stem = &stem[..stem.floor_char_boundary(MAX_STEM_BYTES)];
    // Windows takes these names for devices, whatever their extension.
    let device = stem.split('.').next().unwrap_or_default().to_ascii_uppercase();
    let is_device = matches!(
        device.trim_end_matches(|letter: char| letter.is_ascii_digit()),
        "CON" | "PRN" | "AUX" | "NUL" | "COM" | "LPT"
    );
    // Shells and tools run dotfiles unasked, and take a leading dash for a flag.
    let prefix = if stem.starts_with(['.', '-']) || is_device { "_" } else { "" };
    format!("{prefix}{stem}{extension}")
}

fn split_extension(name: &str) -> (&str, &str) {
    match name.rfind('.') {
        Some(dot) if dot > 0 && name.len() - dot <= MAX_EXTENSION_BYTES => name.split_at(dot),
        _ => (name, ""),
    }
}
