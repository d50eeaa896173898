//! A refusal or a failure as OpenAI's API gives it, and whether its SDKs may send the request again.

use a2ax_proto::{ErrorKind, ProtocolError};
use http::StatusCode;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ChatError {
    pub status: StatusCode,
    pub code: String,
    pub message: String,
    /// The member or the header at fault.
    pub param: Option<String>,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Retry {
    Never,
    /// Nothing ran, and the cause will pass.
    Later,
    /// The agent has the message, and a retry would follow the same task.
    ToFollow,
}

impl ChatError {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into(), param: None, retry: Retry::Never }
    }

    /// `fault` goes on from the name, as in "must be a string".
    pub fn invalid(param: &str, fault: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_value", format!("{param} {fault}")).about(param)
    }

    /// For what OpenAI's API has and an agent cannot honour.
    pub fn unsupported(param: &str, why: &str) -> Self {
        let message = format!("{param} is not supported: {why}");
        Self::new(StatusCode::BAD_REQUEST, "unsupported_parameter", message).about(param)
    }

    /// For a task that has ended badly. It is no 5xx, since many clients retry those whatever the headers say.
    pub fn of_agent(code: &str, message: String) -> Self {
        Self::new(StatusCode::FAILED_DEPENDENCY, code, message)
    }

    /// For an error that came after the agent had taken the message.
    pub fn while_following(error: ProtocolError) -> Self {
        let retry = if error.kind == ErrorKind::Unavailable { Retry::ToFollow } else { Retry::Never };
        Self { retry, ..error.into() }
    }

    pub fn about(self, param: &str) -> Self {
        Self { param: Some(param.to_owned()), ..self }
    }
}

impl From<ProtocolError> for ChatError {
    fn from(error: ProtocolError) -> Self {
        let will_pass =
            error.kind == ErrorKind::RateLimited || (error.kind == ErrorKind::Unavailable && error.says_nothing_ran());
        let retry = if will_pass { Retry::Later } else { Retry::Never };
        let code = error.kind.reason().to_ascii_lowercase();
        Self { status: error.kind.http_status(), code, message: error.message, param: None, retry }
    }
}
