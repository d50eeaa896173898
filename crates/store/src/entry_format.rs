//! The JSON form of an entry. Stored data must open in every later version, so the names here never
//! change.

use std::{borrow::Cow, sync::Arc};

use a2ax_proto::{ArtifactUpdate, ErrorKind, Fields, Json, Message, Part, ProtocolError, StatusUpdate, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Cause, Entry, Error, Input, TraceContext};

/// An [`Entry`] as it is stored. It borrows when it is written, and owns when it is read.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stored<'a> {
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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        received: Option<Timestamp>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        trace: Option<Cow<'a, TraceContext>>,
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

/// Appends the entry's JSON to `out`.
///
/// An entry that would not read back is [`Error::Unstorable`]. Storing it would make its task
/// unreadable, and every list that holds the task.
pub(crate) fn write(entry: &Entry, out: &mut Vec<u8>) -> Result<(), Error> {
    let start = out.len();
    serde_json::to_writer(&mut *out, &Stored::from(entry))?;
    if has_unknown_fields(entry) {
        serde_json::from_slice::<Stored<'static>>(&out[start..])
            .map_err(|error| Error::Unstorable(Cause::new(error)))?;
    }
    Ok(())
}

/// Refuses the entries that [`write()`] would refuse, for a backend that stores no JSON. It encodes
/// only those with unknown fields.
pub(crate) fn check(entries: &[Entry]) -> Result<(), Error> {
    for entry in entries {
        if has_unknown_fields(entry) {
            write(entry, &mut Vec::new())?;
        }
    }
    Ok(())
}

/// Only an unknown field can keep an entry from reading back, by having the name of a known one.
fn has_unknown_fields(entry: &Entry) -> bool {
    let in_parts = |parts: &[Part]| parts.iter().any(|part| !part.extra.is_empty());
    let in_message = |message: &Message| !message.extra.is_empty() || in_parts(&message.parts);
    match entry {
        Entry::Input(input) => in_message(&input.message),
        Entry::Replied(message) => in_message(message),
        Entry::Status(StatusUpdate { status, extra, .. }) => {
            !extra.is_empty() || !status.extra.is_empty() || status.message.as_ref().is_some_and(in_message)
        }
        Entry::Artifact(ArtifactUpdate { artifact, extra, .. }) => {
            !extra.is_empty() || !artifact.extra.is_empty() || in_parts(&artifact.parts)
        }
        Entry::Refused(_) | Entry::Checkpoint(_) | Entry::Waiting | Entry::WaitEnded | Entry::Adopted => false,
    }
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
                received: input.received,
                trace: input.trace.as_deref().map(Borrowed),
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
            Entry::WaitEnded => Self::Rested,
            Entry::Adopted => Self::Adopted,
        }
    }
}

impl From<Stored<'_>> for Entry {
    fn from(stored: Stored<'_>) -> Self {
        match stored {
            Stored::Input { message, metadata, accepts, extensions, extra, received, trace } => {
                Self::Input(Arc::new(Input {
                    message: message.into_owned(),
                    metadata: metadata.into_owned(),
                    accepted_output_modes: accepts.into_owned(),
                    extensions: extensions.into_owned(),
                    extra: extra.into_owned(),
                    received,
                    trace: trace.map(|trace| Box::new(trace.into_owned())),
                }))
            }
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
            Stored::Rested => Self::WaitEnded,
            Stored::Adopted => Self::Adopted,
        }
    }
}
