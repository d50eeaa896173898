//! Downloads and saves the files that an agent sent.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use a2ax_client::{Client, Outcome};
pub use a2ax_config::attachments::attachments;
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
        let name = &attachment.name;
        let failure = match attachment.save(client, folder, copies.entry(name.clone()).or_default()).await {
            Ok((path, bytes)) => {
                saved.push(Saved { path, bytes });
                continue;
            }
            Err(a2ax_config::Error::Client(error)) => {
                let failure = Failure::from(error);
                let message = format!("cannot download {name}: {}", failure.message);
                Failure { message, hint: "-o json shows the file's URL".into(), ..failure }
            }
            Err(error) => error.into(),
        };
        first_failure.get_or_insert(failure);
    }
    (saved, first_failure)
}
