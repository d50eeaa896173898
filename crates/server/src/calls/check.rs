//! Validates a message before anything is stored or run.

use a2ax_proto::{AgentCard, Content, ErrorKind, Message, Part, ProtocolError, Role};

use crate::Call;

const MAX_ID_BYTES: usize = 1024;

/// Bounds an id that a caller chose, because it ends up in indexes, logs and environment variables.
pub(crate) fn id(name: &str, id: Option<&str>) -> Result<(), ProtocolError> {
    match id {
        Some(id) if id.len() > MAX_ID_BYTES || id.contains(char::is_control) => Err(ProtocolError::invalid_params(
            format!("{name} must be at most {MAX_ID_BYTES} bytes long, without control characters"),
        )),
        _ => Ok(()),
    }
}

pub(super) fn too_large(what: &str, limit: usize) -> ProtocolError {
    ProtocolError::new(ErrorKind::TooLarge, format!("the message passes the limit of {limit} {what}"))
}

pub(super) fn message(call: &Call, message: &Message) -> Result<(), ProtocolError> {
    let is_blank = |part: &Part| part.content == Content::Unknown && part.extra.is_empty();
    let faults = [
        (message.message_id.is_empty(), "message.messageId is missing"),
        (message.role == Role::Unspecified, "message.role is missing or unknown"),
        (message.parts.is_empty(), "message.parts must hold at least one part"),
        (message.parts.iter().any(is_blank), "a part must hold text, a file or data"),
    ];
    if let Some((_, why)) = faults.into_iter().find(|(is_so, _)| *is_so) {
        return Err(ProtocolError::invalid_params(why));
    }
    id("message.messageId", Some(&message.message_id))?;
    id("message.contextId", message.context_id.as_deref())?;

    let limits = call.limits();
    let card = &call.hosted.card;
    if message.parts.len() > limits.parts {
        return Err(too_large("parts", limits.parts));
    }
    if message.parts.iter().filter_map(Part::as_text).map(str::len).sum::<usize>() > limits.text_bytes {
        return Err(too_large("bytes of text", limits.text_bytes));
    }
    let mut required = card.capabilities.extensions.iter().filter(|extension| extension.required);
    if let Some(missing) = required.find(|extension| !call.extensions.contains(&extension.uri)) {
        let why = format!("this agent requires the extension {}; name it in A2A-Extensions", missing.uri);
        return Err(ProtocolError::new(ErrorKind::ExtensionRequired, why));
    }
    let mut media_types = message.parts.iter().filter_map(|part| part.media_type.as_deref());
    match media_types.find(|given| call.hosted.options.checks_media_types && !accepts(card, given)) {
        Some(given) => Err(ProtocolError::new(
            ErrorKind::ContentTypeNotSupported,
            format!("this agent does not take {given:.100}; see the input modes in its card"),
        )),
        None => Ok(()),
    }
}

fn accepts(card: &AgentCard, given: &str) -> bool {
    let (kind, subtype) = essence(given);
    let mut modes = card.default_input_modes.iter().chain(card.skills.iter().flat_map(|skill| &skill.input_modes));
    let fits = |pattern: &str, value| pattern == "*" || pattern.eq_ignore_ascii_case(value);
    card.default_input_modes.is_empty()
        || modes.any(|mode| matches!(essence(mode), (a, b) if fits(a, kind) && fits(b, subtype)))
}

/// The type and subtype, without parameters. Many cards say `text` for `text/*`.
fn essence(media_type: &str) -> (&str, &str) {
    let essence = media_type.split(';').next().unwrap_or_default().trim();
    essence.split_once('/').unwrap_or((essence, "*"))
}
