//! How a command ends: the exit code, and for an error its cause and what to do next.

use std::{fmt::Display, io, path::Path};

use a2ax_client::Error;
use a2ax_proto::{ErrorKind, TaskState};
use serde::Serialize;

use crate::hints;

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
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let tips: Vec<_> = text.lines().filter_map(|line| line.trim().strip_prefix("tip: ")).collect();
        Self::usage(message, if tips.is_empty() { "see --help".into() } else { tips.join("\n") })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let hint = hints::for_call(&error);
        let (exit, code) = match &error {
            Error::Setting(_) => (Exit::Usage, "usage"),
            Error::NoCard { .. } => (Exit::NoCard, "no_card"),
            Error::NoInterface { .. } => (Exit::Error, "no_interface"),
            Error::OtherHost { .. } => (Exit::Error, "credentials_withheld"),
            Error::UnsafeAddress { .. } => (Exit::Error, "unsafe_address"),
            Error::Token { .. } => (Exit::Error, "oauth"),
            Error::Unsendable(_) => (Exit::Error, "unsupported"),
            Error::Unreachable { .. } => (Exit::Unreachable, "unreachable"),
            Error::Interrupted { .. } => (Exit::Error, "connection_lost"),
            Error::TimedOut(_) => (Exit::TimedOut, "timeout"),
            Error::TooLarge { .. } => (Exit::Error, "too_large"),
            Error::Malformed(_) => (Exit::Error, "invalid_reply"),
            Error::OutcomeUnknown { cause, .. } if matches!(**cause, Error::TimedOut(_)) => {
                (Exit::TimedOut, "outcome_unknown")
            }
            Error::OutcomeUnknown { .. } => (Exit::Error, "outcome_unknown"),
            Error::Incomplete(_) => (Exit::Error, "incomplete"),
            _ => {
                let kind = error.kind().filter(|kind| !matches!(kind, ErrorKind::Other(_)));
                let code = kind.map_or("agent_error".to_owned(), |kind| kind.reason().to_ascii_lowercase());
                return Self::new(Exit::Error, &code, &error, hint);
            }
        };
        Self::new(exit, code, &error, hint)
    }
}

impl From<a2ax_fleet::Error> for Failure {
    fn from(error: a2ax_fleet::Error) -> Self {
        use a2ax_fleet::Error::*;
        let (exit, code, hint) = match &error {
            Call(cause) | Payment { cause, .. } => return cause.clone().into(),
            Denied(_) => (Exit::Error, "error", "answer it with `a2ax task reply`, or stop it with `a2ax task cancel`"),
            ResumeFailed(cause) => return Self { message: error.to_string(), ..cause.clone().into() },
            Ended(task) => (Exit::of(task.status.state), "task_ended", "the agent's own logs may say more"),
            NotUnderstood(_) => (Exit::Error, "not_understood", "-o json shows all that the agent sent"),
            Ambiguous { .. } => {
                (Exit::Usage, "ambiguous", "give more of the id, or name its agent with -a, -u or ID@AGENT")
            }
            StoppedWaiting => (Exit::TimedOut, "deadline", "allow more time with --deadline"),
            NotOpen | NotPaused(_) => (Exit::Error, "not_open", "`a2ax approvals list` shows what is open"),
            ResumeUnknown(_) => (Exit::Error, "outcome_unknown", "`a2ax task get` shows whether it went on"),
            Ledger(_) | NotRemembered { .. } => (Exit::Error, "state", "check the state folder, or set A2AX_HOME"),
            NothingToSend => (Exit::Usage, "usage", "give that step some text beside {previous}"),
            Setting(_) | UnknownAgent(_) => (Exit::Usage, "usage", "see --help"),
            _ => (Exit::Error, "error", "try again"),
        };
        Self::new(exit, code, &error, hint)
    }
}
