//! A word that the command line has no place for is often a secret, as in `--bearer Bearer TOKEN`.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

/// No command or flag has a longer name.
const LONGEST_NAME: usize = 24;

/// Gives such a word's place instead of the word, unless it could be a mistyped command or flag.
pub fn unquoted(mut error: Error, arguments: &[OsString]) -> Error {
    let kind = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => return error,
    };
    let Some(ContextValue::String(word)) = error.get(kind) else { return error };
    let is_a_name = word.starts_with('-') || word.bytes().all(|byte| byte.is_ascii_lowercase());
    if !is_a_name || word.len() > LONGEST_NAME {
        let place = arguments.iter().rposition(|typed| typed == word.as_str());
        error.insert(kind, ContextValue::String(place.map_or("…".into(), |place| format!("<word {place}>"))));
        error.remove(ContextKind::Suggested);
    }
    error
}
