//! How entries are laid out in rows. Stored data must open in every later version, so the names
//! here never change.

use std::{borrow::Cow, sync::Arc};

use a2ax_proto::{ArtifactUpdate, ErrorKind, Fields, Json, Message, Part, ProtocolError, StatusUpdate};
use serde::{Deserialize, Serialize};

use crate::{Entry, Error, Input};

/// A row ends once it is this long, which bounds what a reader holds.
pub(crate) const ROW_BYTES: usize = 64 * 1024;
/// An artifact shorter than this shares a row with whatever is beside it. A listing reads it in
/// vain, but a small task takes one row a commit.
const SMALL_BYTES: usize = 1024;

/// Consecutive entries as a JSON array.
pub(crate) struct Row {
    pub entries: u64,
    pub skippable: bool,
    pub body: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stored<'a> {
    Input {
        message: Cow<'a, Message>,
        #[serde(default, skip_serializing_if = "Fields::is_empty")]
        metadata: Cow<'a, Fields>,
        #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
        accepts: Cow<'a, [String]>,
        #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
        extensions: Cow<'a, [String]>,
        #[serde(default, skip_serializing_if = "Fields::is_empty")]
        extra: Cow<'a, Fields>,
    },
    Status(Cow<'a, StatusUpdate>),
    Artifact(Cow<'a, ArtifactUpdate>),
    Replied(Cow<'a, Message>),
    Refused {
        code: i32,
        reason: Cow<'a, str>,
        message: Cow<'a, str>,
        details: Cow<'a, [Json]>,
    },
    Checkpoint(Cow<'a, Json>),
    Waiting,
    Rested,
    Adopted,
}

pub(crate) fn encode(entries: &[Entry]) -> Result<Vec<Row>, Error> {
    let artifacts = entries.iter().filter(|entry| matches!(entry, Entry::Artifact(_)));
    let set_apart = artifacts.map(Entry::size).sum::<usize>() >= SMALL_BYTES;
    let mut rows: Vec<Row> = Vec::new();
    for entry in entries {
        let skippable = set_apart && matches!(entry, Entry::Artifact(_));
        if rows.last().is_none_or(|row| row.skippable != skippable || row.body.len() >= ROW_BYTES) {
            rows.push(Row { entries: 0, skippable, body: Vec::with_capacity(512) });
        }
        if let Some(row) = rows.last_mut() {
            row.body.push(if row.entries == 0 { b'[' } else { b',' });
            row.entries += 1;
            let start = row.body.len();
            serde_json::to_writer(&mut row.body, &Stored::from(entry))?;
            if has_unknown_fields(entry) {
                let read = serde_json::from_slice::<Stored<'static>>(&row.body[start..]);
                read.map_err(|error| Error::Unstorable(format!("{:.200}", error.to_string())))?;
            }
        }
    }
    rows.iter_mut().for_each(|row| row.body.push(b']'));
    Ok(rows)
}

/// Only those can keep an entry from reading back, which would cost its task and every list with it.
fn has_unknown_fields(entry: &Entry) -> bool {
    let any = |fields: &[&Fields]| fields.iter().any(|fields| !fields.is_empty());
    let in_parts = |parts: &[Part]| parts.iter().any(|part| !part.extra.is_empty());
    let in_message = |message: &Message| !message.extra.is_empty() || in_parts(&message.parts);
    match entry {
        Entry::Input(input) => in_message(&input.message),
        Entry::Replied(message) => in_message(message),
        Entry::Status(StatusUpdate { status, extra, .. }) => {
            any(&[extra, &status.extra]) || status.message.as_ref().is_some_and(in_message)
        }
        Entry::Artifact(ArtifactUpdate { artifact, extra, .. }) => {
            any(&[extra, &artifact.extra]) || in_parts(&artifact.parts)
        }
        _ => false,
    }
}

pub(crate) fn decode(body: &[u8]) -> Result<impl Iterator<Item = Entry> + use<>, Error> {
    Ok(serde_json::from_slice::<Vec<Stored<'static>>>(body)?.into_iter().map(Entry::from))
}

impl<'a> From<&'a Entry> for Stored<'a> {
    fn from(entry: &'a Entry) -> Self {
        use Cow::Borrowed;
        match entry {
            Entry::Input(input) => Self::Input {
                message: Borrowed(&input.message),
                metadata: Borrowed(&input.metadata),
                accepts: Borrowed(&input.accepted_output_modes),
                extensions: Borrowed(&input.extensions),
                extra: Borrowed(&input.extra),
            },
            Entry::Status(update) => Self::Status(Borrowed(update)),
            Entry::Artifact(update) => Self::Artifact(Borrowed(update)),
            Entry::Replied(message) => Self::Replied(Borrowed(message)),
            Entry::Refused(ProtocolError { kind, message, details }) => Self::Refused {
                code: kind.code(),
                reason: Borrowed(kind.reason()),
                message: Borrowed(message),
                details: Borrowed(details),
            },
            Entry::Checkpoint(state) => Self::Checkpoint(Borrowed(state)),
            Entry::Waiting => Self::Waiting,
            Entry::Rested => Self::Rested,
            Entry::Adopted => Self::Adopted,
        }
    }
}

impl From<Stored<'_>> for Entry {
    fn from(stored: Stored<'_>) -> Self {
        match stored {
            Stored::Input { message, metadata, accepts, extensions, extra } => Self::Input(Arc::new(Input {
                message: message.into_owned(),
                metadata: metadata.into_owned(),
                accepted_output_modes: accepts.into_owned(),
                extensions: extensions.into_owned(),
                extra: extra.into_owned(),
            })),
            Stored::Status(update) => Self::Status(update.into_owned()),
            Stored::Artifact(update) => Self::Artifact(update.into_owned()),
            Stored::Replied(message) => Self::Replied(message.into_owned()),
            Stored::Refused { code, reason, message, details } => Self::Refused(ProtocolError {
                kind: ErrorKind::all()
                    .find(|kind| kind.code() == code && kind.reason() == reason)
                    .unwrap_or(ErrorKind::Other(code)),
                message: message.into_owned(),
                details: details.into_owned(),
            }),
            Stored::Checkpoint(state) => Self::Checkpoint(state.into_owned()),
            Stored::Waiting => Self::Waiting,
            Stored::Rested => Self::Rested,
            Stored::Adopted => Self::Adopted,
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("a stored row is not valid: {error}"))
    }
}
