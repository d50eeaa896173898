//! What an error from the upstream means: whether the message may have run, and whether to try again.

use a2ax_client::Error;
use a2ax_proto::ErrorKind;

/// Whether a send that failed so may have started something that nobody is following.
pub(super) fn leaves_doubt(error: &Error) -> bool {
    // The client reports a transient failure after the message left as `OutcomeUnknown`, which is
    // not itself transient.
    error.may_have_run() && !error.is_transient() && !matches!(error, Error::Refused(_))
}

/// Whether a send that failed so provably gave the agent nothing to run.
///
/// Any transient error but `OutcomeUnknown` arose before the message left: while connecting, or while
/// the client read the task that the message answers.
pub(super) fn came_before_the_send(error: &Error) -> bool {
    match error {
        // The agent's other refusals reach the caller unchanged.
        Error::Refused(refusal) => matches!(refusal.kind, ErrorKind::Unavailable | ErrorKind::Unauthenticated),
        Error::Http(_) => is_recoverable(error),
        _ => error.is_transient() || !error.may_have_run(),
    }
}

/// Whether a request of any kind cannot have reached the agent.
pub(super) fn never_arrived(error: &Error) -> bool {
    match error {
        Error::Unreachable { .. } | Error::NoCard { .. } | Error::NoInterface { .. } | Error::Token { .. } => true,
        Error::Signing(_) => true,
        Error::UnverifiedCard(_) | Error::CardKeys { .. } => true,
        // The agent may be another hub, which says in its reply that nothing ran.
        Error::Http(_) => !error.may_have_run(),
        _ => false,
    }
}

/// Whether waiting may help: an outage ends, and a reload may bring a new secret or address.
pub(super) fn is_recoverable(error: &Error) -> bool {
    error.is_transient() || is_access_failure(error)
}

/// Whether the error is about the hub's credentials or its route to the agent, and so says nothing
/// about a task. A proxy answers 404 while the agent behind it is being replaced.
fn is_access_failure(error: &Error) -> bool {
    matches!(error, Error::Token { .. } | Error::Signing(_) | Error::OtherHost { .. } | Error::NoCard { .. })
        || is_unverified(error)
        || matches!(
            error.kind(),
            Some(ErrorKind::Unauthenticated | ErrorKind::PermissionDenied | ErrorKind::MethodNotFound)
        )
}

pub(super) fn is_task_not_found(error: &Error) -> bool {
    error.kind() == Some(ErrorKind::TaskNotFound)
}

pub(super) fn rejects_credentials(error: &Error) -> bool {
    matches!(error, Error::Token { transient: false, .. } | Error::Signing(_) | Error::OtherHost { .. })
        || error.kind() == Some(ErrorKind::Unauthenticated)
}

/// Whether a request got no word from the agent, or only that it is unavailable.
pub(super) fn is_out_of_reach(error: &Error) -> bool {
    error.is_silence() || matches!(error, Error::NoCard { .. }) || is_unverified(error)
}

/// Whether the agent's card must be signed, and has not been shown to be.
pub(super) fn is_unverified(error: &Error) -> bool {
    matches!(error, Error::UnverifiedCard(_) | Error::CardKeys { .. })
}

/// Whether the agent turned a request away for now, as with HTTP 429.
pub(super) fn is_busy(error: &Error) -> bool {
    error.kind() == Some(ErrorKind::RateLimited)
}

/// Whether any message would have met the same error, and waiting may help. A 403 may be about one message.
pub(super) fn is_an_outage(error: &Error) -> bool {
    is_recoverable(error) && error.kind() != Some(ErrorKind::PermissionDenied)
}
