//! What a caller and the log learn of an agent's errors. The caller never learns where the agent
//! is, and the log never holds what it said, which may quote a message.

use a2ax_client::Error;
use a2ax_proto::{ErrorKind, ProtocolError};

/// A 503 leaves a caller in doubt, so it says when the request cannot have reached the agent.
pub(super) fn for_caller(error: &Error) -> ProtocolError {
    let told = reword(error);
    if told.kind == ErrorKind::Unavailable && never_arrived(error) { told.with_nothing_ran() } else { told }
}

fn never_arrived(error: &Error) -> bool {
    match error {
        Error::Unreachable { .. } | Error::NoCard { .. } | Error::NoInterface { .. } | Error::Token { .. } => true,
        // The agent may be another hub, which has said so.
        Error::Http(_) => !error.may_have_run(),
        _ => false,
    }
}

/// The agent's own verdicts pass as they are. Those about the hub become the hub's to report.
fn reword(error: &Error) -> ProtocolError {
    let own = |kind, why: &str| ProtocolError::new(kind, why);
    match (error, error.kind()) {
        (Error::OutcomeUnknown { cause, .. }, _) => reword(cause),
        (Error::Token { transient: false, .. } | Error::OtherHost { .. }, _)
        | (_, Some(ErrorKind::Unauthenticated)) => {
            own(ErrorKind::Internal, "the agent does not accept the hub's credentials; tell the hub's operator")
        }
        (_, Some(ErrorKind::MethodNotFound | ErrorKind::VersionNotSupported)) => {
            own(ErrorKind::InvalidAgentResponse, "the agent does not answer as its card says; tell the hub's operator")
        }
        (Error::Refused(verdict) | Error::Unsendable(verdict), _) => verdict.clone(),
        (Error::Http(failure), kind) => {
            let kind = kind.unwrap_or(if error.is_transient() { ErrorKind::Unavailable } else { ErrorKind::Internal });
            let words = failure.message.as_ref().filter(|_| !failure.status.is_redirection());
            let words = words.map(|words| format!(": {words}")).unwrap_or_default();
            own(kind, &format!("the agent answered HTTP {}{words}", failure.status))
        }
        (Error::TooLarge { .. }, _) => own(ErrorKind::TooLarge, &error.to_string()),
        (Error::Malformed(_) | Error::Incomplete(_), _) => own(ErrorKind::InvalidAgentResponse, &error.to_string()),
        _ => own(ErrorKind::Unavailable, "the hub cannot reach the agent"),
    }
}

pub(crate) fn for_log(error: &Error) -> String {
    match error {
        Error::OutcomeUnknown { cause, .. } => for_log(cause),
        Error::Refused(verdict) | Error::Unsendable(verdict) => format!("error {}", verdict.kind.reason()),
        Error::Http(failure) => format!("{} answered HTTP {}", failure.address, failure.status),
        Error::Malformed(_) => "the reply is not valid A2A".into(),
        error => error.to_string(),
    }
}

/// Whether a send that ended so may have started something that nobody is following.
pub(super) fn leaves_doubt(error: &Error) -> bool {
    // A passing failure after the message left comes as `OutcomeUnknown`.
    error.may_have_run() && !error.is_transient() && !matches!(error, Error::Refused(_))
}

/// Whether the error is about the hub's credentials or its route to the agent, and so says nothing
/// about a task. A proxy answers 404 while the agent behind it is being replaced.
pub(super) fn is_access_failure(error: &Error) -> bool {
    matches!(error, Error::Token { .. } | Error::OtherHost { .. } | Error::NoCard { .. })
        || matches!(
            error.kind(),
            Some(ErrorKind::Unauthenticated | ErrorKind::PermissionDenied | ErrorKind::MethodNotFound)
        )
}

pub(super) fn is_task_not_found(error: &Error) -> bool {
    error.kind() == Some(ErrorKind::TaskNotFound)
}
