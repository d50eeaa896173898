//! How a command ends: the exit code, and for an error its cause and what to do next.

use std::{fmt::Display, io, path::Path};

use a2ax_client::Error;
use a2ax_proto::{ErrorKind, TaskState, codec::Malformed};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Error = 1,
    Usage = 2,
    Unreachable = 3,
    NoCard = 4,
    TimedOut = 5,
    Failed = 6,
    Rejected = 7,
    Canceled = 8,
    Paused = 9,
    Interrupted = 130,
}

impl Exit {
    /// For a command that waited for a task.
    pub fn of(state: TaskState) -> Self {
        match state {
            TaskState::Completed => Self::Done,
            TaskState::Failed => Self::Failed,
            TaskState::Rejected => Self::Rejected,
            TaskState::Canceled => Self::Canceled,
            TaskState::InputRequired | TaskState::AuthRequired => Self::Paused,
            TaskState::Unspecified | TaskState::Submitted | TaskState::Working => Self::Error,
        }
    }

    /// a2acli exits 0 whatever became of the task.
    pub fn as_a2acli(self) -> u8 {
        u8::from(!matches!(self, Self::Done | Self::Failed | Self::Rejected | Self::Canceled | Self::Paused))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    #[serde(skip)]
    pub exit: Exit,
    /// A stable name for scripts.
    pub code: String,
    pub message: String,
    pub hint: String,
}

impl Failure {
    pub fn new(exit: Exit, code: &str, message: impl Display, hint: impl Display) -> Self {
        Self { exit, code: code.to_owned(), message: message.to_string(), hint: hint.to_string() }
    }

    pub fn usage(message: impl Display, hint: impl Display) -> Self {
        Self::new(Exit::Usage, "usage", message, hint)
    }

    /// A file that the user named cannot be read.
    pub fn unreadable(path: &Path, error: &io::Error) -> Self {
        let is_not_text = error.kind() == io::ErrorKind::InvalidData;
        let hint = if is_not_text { "save it as UTF-8" } else { "check the path and its permissions" };
        Self::usage(format_args!("cannot read {}: {error}", path.display()), hint)
    }

    pub fn unwritable(path: &Path, error: &io::Error) -> Self {
        let message = format_args!("cannot write {}: {error}", path.display());
        Self::new(Exit::Error, "io", message, "check the folder's permissions and free space")
    }

    /// Standard output failed. A reader that has seen enough is no error.
    pub fn on_stdout(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::new(Exit::Done, "", "", ""),
            _ => Self::unwritable("standard output".as_ref(), error),
        }
    }
}

impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Self {
        let text = error.render().to_string();
        Self::usage(text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "), "see --help")
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (exit, code, hint): (_, _, &str) = match &error {
            Error::Setting(_) => (Exit::Usage, "usage", "see --help"),
            Error::NoCard { .. } => (
                Exit::NoCard,
                "no_card",
                "give the card's own URL, add /agents/NAME for a hub, or use --endpoint URL for an agent without one",
            ),
            Error::NoInterface { .. } => {
                (Exit::Error, "no_interface", "pick a listed binding with -p; gRPC needs version 1.0")
            }
            Error::OtherHost { host, .. } => {
                (Exit::Error, "credentials_withheld", &format!("if you trust that host, add --allow-host {host}"))
            }
            Error::UnsafeAddress { .. } => {
                (Exit::Error, "unsafe_address", "name the agent's right address with --endpoint URL")
            }
            Error::Token { .. } => {
                (Exit::Error, "oauth", "check --oauth-client-id, --oauth-client-secret and --oauth-token-url")
            }
            Error::Unsendable(_) => (Exit::Error, "unsupported", "`a2ax card` lists the agent's bindings and versions"),
            Error::Unreachable { .. } => (Exit::Unreachable, "unreachable", unreachable_hint(&error.to_string())),
            Error::Interrupted { .. } => (Exit::Error, "connection_lost", "try again"),
            Error::TimedOut(_) => (Exit::TimedOut, "timeout", "allow more time with --timeout"),
            Error::TooLarge { .. } => {
                (Exit::Error, "too_large", "raise --max-body or --max-output, or pass large files by URL")
            }
            Error::Malformed(Malformed::TooDeep(_)) => {
                (Exit::Error, "invalid_reply", "the agent must flatten its data")
            }
            Error::Malformed(_) => {
                (Exit::Error, "invalid_reply", "check that the address is an A2A endpoint; -v shows the exchange")
            }
            Error::OutcomeUnknown { cause, .. } => (
                if matches!(**cause, Error::TimedOut(_)) { Exit::TimedOut } else { Exit::Error },
                "outcome_unknown",
                "look for the task with `a2ax task list` before you send again, or it may run twice",
            ),
            Error::Incomplete(_) => (Exit::Error, "incomplete", "send again if the job is safe to repeat"),
            _ => {
                let kind = error.kind().filter(|kind| !matches!(kind, ErrorKind::Other(_)));
                let code = kind.map_or("agent_error".to_owned(), |kind| kind.reason().to_ascii_lowercase());
                return Self::new(Exit::Error, &code, &error, refusal_hint(kind));
            }
        };
        Self::new(exit, code, &error, hint)
    }
}

impl From<a2ax_query::Error> for Failure {
    fn from(error: a2ax_query::Error) -> Self {
        use a2ax_query::Error::*;
        let (exit, code, hint) = match &error {
            Call(cause) | Payment { cause, .. } => return cause.clone().into(),
            ResumeFailed(cause) => return Self { message: error.to_string(), ..cause.clone().into() },
            Ended(task) => (Exit::of(task.status.state), "task_ended", "the agent's own logs may say more"),
            Ambiguous { .. } => {
                (Exit::Usage, "ambiguous", "give more of the id, or name its agent with -a, -u or ID@AGENT")
            }
            StoppedWaiting => (Exit::TimedOut, "deadline", "allow more time"),
            NotOpen | NotPaused(_) => (Exit::Error, "not_open", "`a2ax approvals list` shows what is open"),
            ResumeUnknown(_) => (Exit::Error, "outcome_unknown", "`a2ax task get` shows whether it went on"),
            Ledger(_) | NotRemembered { .. } => (Exit::Error, "state", "check the state folder, or set A2AX_HOME"),
            Setting(_) | UnknownAgent(_) | NothingToSend => (Exit::Usage, "usage", "see --help"),
            _ => (Exit::Error, "error", "try again"),
        };
        Self::new(exit, code, &error, hint)
    }
}

fn unreachable_hint(message: &str) -> &'static str {
    if message.contains("certificate") {
        "trust the agent's authority with --cacert FILE"
    } else if message.contains("corrupt message") {
        "this port does not speak TLS: write http:// before the address, or add --plaintext for gRPC"
    } else {
        "check that the agent is running; if its card names the wrong address, use --override-host HOST:PORT"
    }
}

fn refusal_hint(kind: Option<ErrorKind>) -> &'static str {
    match kind {
        Some(ErrorKind::Unauthenticated) => "give a valid credential with --bearer, --api-key, -H or the --oauth flags",
        Some(ErrorKind::PermissionDenied) => {
            "this credential may not do that; use another, or ask the agent's operator"
        }
        Some(ErrorKind::TaskNotFound) => "check the id and the credential; many agents forget tasks when they restart",
        Some(ErrorKind::TaskNotCancelable) => "`a2ax task get` shows how it ended",
        Some(ErrorKind::PushNotSupported) => "wait with `a2ax task get --wait` instead",
        Some(ErrorKind::UnsupportedOperation) => {
            "`a2ax card` shows what the agent offers; a finished task takes no more messages"
        }
        Some(ErrorKind::ContentTypeNotSupported) => "`a2ax card` shows the media types that the agent takes and gives",
        Some(ErrorKind::ExtendedCardNotConfigured) => "leave out --extended",
        Some(ErrorKind::ExtensionRequired) => "ask for it with --extension URI; `a2ax card` lists them",
        Some(ErrorKind::VersionNotSupported | ErrorKind::MethodNotFound) => {
            "check the address, -p and --a2a-version against `a2ax card`"
        }
        Some(ErrorKind::TooLarge) => "send less, or pass large files by URL",
        Some(ErrorKind::RateLimited | ErrorKind::Unavailable) => "try again later",
        _ => "-v shows the exchange; the agent's own logs may say more",
    }
}
