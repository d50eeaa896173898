//! The words in which a caller and the log learn of an upstream's errors.
//!
//! The caller never learns where the agent is. The log never holds what the agent said, which may
//! quote a message.

use a2ax_client::{Error, HttpFailure};
use a2ax_proto::{ErrorKind, ProtocolError};

use super::failure::{is_unverified, never_arrived, rejects_credentials};

/// A shorter task id could be any word or number in an error's text, so it is not replaced there.
const MIN_RECOGNIZABLE_ID_BYTES: usize = 8;

/// A bare 503 leaves a caller in doubt, so this says when the request cannot have reached the agent.
pub(super) fn for_caller(error: &Error) -> ProtocolError {
    let reworded = reword(error);
    if reworded.kind == ErrorKind::Unavailable && never_arrived(error) { reworded.with_nothing_ran() } else { reworded }
}

/// Like [`for_caller`], with the hub's task id wherever the text has the agent's.
pub(super) fn for_caller_of_task(error: &Error, their_id: Option<&str>, our_id: &str) -> ProtocolError {
    let mut error = for_caller(error);
    if let Some(their_id) = their_id
        && their_id.len() >= MIN_RECOGNIZABLE_ID_BYTES
    {
        error.message = error.message.replace(their_id, our_id);
    }
    error
}

/// The agent's refusals of a request pass unchanged. Errors about the hub's own access to the agent
/// are not the caller's fault, so they become errors of the hub.
fn reword(error: &Error) -> ProtocolError {
    match (error, error.kind()) {
        (Error::OutcomeUnknown { cause, .. }, _) => reword(cause),
        _ if rejects_credentials(error) => {
            let why = "the agent does not accept the hub's credentials; tell the hub's operator";
            ProtocolError::new(ErrorKind::Internal, why)
        }
        (_, Some(ErrorKind::MethodNotFound | ErrorKind::VersionNotSupported)) => {
            let why = "the agent does not answer as its card says; tell the hub's operator";
            ProtocolError::new(ErrorKind::InvalidAgentResponse, why)
        }
        (Error::Refused(refusal) | Error::Unsendable(refusal), _) => refusal.clone(),
        (Error::Http(failure), kind) => {
            let fallback = if error.is_transient() { ErrorKind::Unavailable } else { ErrorKind::Internal };
            ProtocolError::new(kind.unwrap_or(fallback), describe_status(failure))
        }
        (Error::TooLarge { .. }, _) => ProtocolError::new(ErrorKind::TooLarge, error.to_string()),
        (Error::Malformed(_) | Error::Incomplete(_), _) => {
            ProtocolError::new(ErrorKind::InvalidAgentResponse, error.to_string())
        }
        _ if is_unverified(error) => ProtocolError::new(
            ErrorKind::Unavailable,
            "the hub cannot verify the agent's card; tell the hub's operator",
        ),
        (Error::TimedOut(_), _) => ProtocolError::new(ErrorKind::Unavailable, "the agent does not answer"),
        _ => ProtocolError::new(ErrorKind::Unavailable, "the hub cannot reach the agent"),
    }
}

fn describe_status(failure: &HttpFailure) -> String {
    let status = failure.status;
    match &failure.message {
        // The explanation of a redirect would say where the agent is.
        Some(explanation) if !status.is_redirection() => format!("the agent answered HTTP {status}: {explanation}"),
        _ => format!("the agent answered HTTP {status}"),
    }
}

pub(crate) fn for_log(error: &Error) -> String {
    match error {
        Error::OutcomeUnknown { cause, .. } => for_log(cause),
        Error::Refused(refusal) | Error::Unsendable(refusal) => format!("error {}", refusal.kind.reason()),
        Error::Http(failure) => format!("{} answered HTTP {}", failure.address, failure.status),
        Error::Malformed(_) => "the reply is not valid A2A".into(),
        error => error.to_string(),
    }
}
