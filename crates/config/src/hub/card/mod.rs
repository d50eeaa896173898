//! Reads the card of a served program from a file.

mod check;

use std::{fs, path::Path};

use a2ax_proto::{AgentCard, Fields, codec};

use super::ServeError;
use crate::{Error, FileKind};

/// Reads a file with any part of a card. What it leaves out stays as in `defaults`.
///
/// # Errors
///
/// Fails if the file cannot be read or is not a JSON object. [`Error::Mistakes`] lists misspelled keys, wrong
/// values, and skills without an id of their own.
pub(super) fn read_card(path: &Path, defaults: &AgentCard) -> Result<AgentCard, Error> {
    let bytes = fs::read(path).map_err(Error::read(path))?;
    let given: Fields = codec::from_json(&bytes, codec::DEFAULT_MAX_DEPTH)
        .map_err(|source| ServeError::CardSyntax { path: path.to_owned(), source })?;
    let mistakes = check::mistakes(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
    if !mistakes.is_empty() {
        return Err(Error::Mistakes { path: path.to_owned(), kind: FileKind::Card, mistakes });
    }
    Ok(merge(defaults, given).map_err(|source| ServeError::CardContent { path: path.to_owned(), source })?)
}

fn merge(defaults: &AgentCard, given: Fields) -> serde_json::Result<AgentCard> {
    let mut all: Fields = serde_json::from_str(&serde_json::to_string(defaults)?)?;
    all.merge(given);
    serde_json::from_str(&serde_json::to_string(&all)?)
}

/// The message of an error in text that was put together here, so that its position is not one in the file.
pub(super) fn without_position(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    message.strip_suffix(&position).unwrap_or(&message).to_owned()
}
