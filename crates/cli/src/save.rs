//! Downloads and saves the files that an agent sent.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use a2ax_client::{Client, Outcome};
use a2ax_config::attachments::Attachment;
pub use a2ax_config::attachments::attachments;
use a2ax_proto::Content;
use serde::Serialize;

use crate::failure::Failure;

#[derive(Serialize)]
pub struct Saved {
    pub path: PathBuf,
    pub bytes: usize,
}

pub fn prepare(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder).map_err(|error| Failure::unwritable(folder, &error))
}

/// Saves all that it can, so one dead link does not cost the other files.
pub async fn all(client: &Client, outcome: &Outcome, folder: &Path) -> (Vec<Saved>, Option<Failure>) {
    let mut saved = Vec::new();
    let mut first_failure = None;
    let mut copies = HashMap::new();
    for attachment in attachments(outcome) {
        let Attachment { name, file, .. } = &attachment;
        let bytes = match &file.first.content {
            Content::Url(url) => client.fetch_file(url).await.map_err(|error| {
                let failure = Failure::from(error);
                Failure {
                    message: format!("cannot download {name}: {}", failure.message),
                    hint: "-o json shows the file's URL".into(),
                    ..failure
                }
            }),
            _ => Ok(file.bytes()),
        };
        let copies = copies.entry(name.clone()).or_default();
        match bytes.and_then(|bytes| Ok((attachment.write_new(folder, copies, &bytes)?, bytes.len()))) {
            Ok((path, bytes)) => saved.push(Saved { path, bytes }),
            Err(failure) => first_failure = first_failure.or(Some(failure)),
        }
    }
    (saved, first_failure)
}
