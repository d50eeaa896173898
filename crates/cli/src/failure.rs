//! How a command ends: the exit code, and for an error its cause and what to do next.

use std::{fmt::Display, io, path::Path};

use a2ax_client::{Error, Outcome};
use a2ax_config::{FileKind, GatewayKind, SecretError, hub::ServeError};
use a2ax_proto::{ErrorKind, TaskState};
use serde::Serialize;

use crate::hints;

const NAMES_IN_A_HINT: usize = 10;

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

    pub fn of_outcome(outcome: &Outcome) -> Self {
        outcome.task().map_or(Self::Done, |task| Self::of(task.status.state))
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
    /// The failed call behind it, from which a better hint can be made once the agent is known.
    #[serde(skip)]
    pub call_error: Option<Box<Error>>,
}

impl Failure {
    pub fn new(exit: Exit, code: &str, message: impl Display, hint: impl Display) -> Self {
        Self { exit, code: code.to_owned(), message: message.to_string(), hint: hint.to_string(), call_error: None }
    }

    pub fn usage(message: impl Display, hint: impl Display) -> Self {
        Self::new(Exit::Usage, "usage", message, hint)
    }

    pub fn not_open(message: impl Display) -> Self {
        Self::new(Exit::Error, "not_open", message, "`a2ax approvals list` shows what is open")
    }

    pub fn io(message: impl Display, hint: &str) -> Self {
        Self::new(Exit::Error, "io", message, hint)
    }

    /// A file that the user named cannot be read.
    pub fn unreadable(path: &Path, error: &io::Error) -> Self {
        let is_not_text = error.kind() == io::ErrorKind::InvalidData;
        let hint = if is_not_text { "save it as UTF-8" } else { "check the path and its permissions" };
        Self::usage(format_args!("cannot read {}: {error}", path.display()), hint)
    }

    pub fn unwritable(path: &Path, error: &io::Error) -> Self {
        Self::io(
            format_args!("cannot write {}: {error}", path.display()),
            "check the folder's permissions and free space",
        )
    }

    /// Standard output failed. A closed pipe is no error, since it only means that the reader has seen enough.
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
        let reason;
        let (exit, code) = match &error {
            Error::Setting(_) => (Exit::Usage, "usage"),
            Error::NoCard { .. } => (Exit::NoCard, "no_card"),
            Error::UnverifiedCard(_) => (Exit::Error, "unverified_card"),
            Error::CardKeys { .. } => (Exit::Error, "card_keys"),
            Error::NoInterface { .. } => (Exit::Error, "no_interface"),
            Error::OtherHost { .. } => (Exit::Error, "credentials_withheld"),
            Error::UnsafeAddress { .. } => (Exit::Error, "unsafe_address"),
            Error::Token { .. } => (Exit::Error, "oauth"),
            Error::Login(_) if error.kind().is_none() => (Exit::Error, "login"),
            Error::Signing(_) => (Exit::Error, "signing"),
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
                reason = kind.map(|kind| kind.reason().to_ascii_lowercase());
                (Exit::Error, reason.as_deref().unwrap_or("agent_error"))
            }
        };
        let failure = Self::new(exit, code, &error, hints::for_call(&error));
        Self { call_error: Some(Box::new(error)), ..failure }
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
            NotOpen | NotPaused(_) => return Self::not_open(error),
            CannotDecide(_) | WrongKind => (
                Exit::Usage,
                "cannot_decide",
                "nothing was sent; `a2ax task reply --help` has --approve, --deny and the rest",
            ),
            ResumeUnknown(_) => (Exit::Error, "outcome_unknown", "`a2ax task get` shows whether it went on"),
            Ledger(_) | NotRemembered { .. } => (Exit::Error, "state", "check the state folder, or set A2AX_HOME"),
            NothingToSend => (Exit::Usage, "usage", "give that step some text beside {previous}"),
            Setting(_) | UnknownAgent(_) => (Exit::Usage, "usage", "see --help"),
            _ => (Exit::Error, "error", "try again"),
        };
        Self::new(exit, code, &error, hint)
    }
}

impl From<a2ax_config::Error> for Failure {
    fn from(error: a2ax_config::Error) -> Self {
        use a2ax_config::Error::*;
        let message = error.to_string();
        let (code, hint) = match error {
            Client(cause) => return cause.into(),
            Fleet(cause) => return cause.into(),
            Serve(cause) => return cause.into(),
            Gateway { kind, source } => return Self { hint: hint_for_gateway(&kind).into(), ..source.into() },
            Read { path, source } => return Self::unreadable(&path, &source),
            Write { path, source } => return Self::unwritable(&path, &source),
            UnknownApproval(_) => return Self::not_open(message),
            DamagedRegistry { .. } => {
                return Self::new(Exit::Error, "state", message, "mend it, or move it away and add the agents again");
            }
            NoHome(_) => ("usage", "set A2AX_HOME to a folder"),
            Mistakes { kind: FileKind::Hub, .. } => ("usage", "docs/keys.md describes every setting"),
            Mistakes { kind: FileKind::Card, .. } => {
                ("usage", "a card's keys are those of A2A; a key of your own is safe with x- before it")
            }
            Mistakes { .. } => ("config", "correct the file; docs/keys.md describes every setting"),
            HubFileAsProject(_) => ("config", "serve it with `a2ax serve --config FILE`, and call the hub with -u URL"),
            ProjectAsHubFile(_) => ("usage", "use it with `a2ax send --config FILE`; a hub's agent has an `upstream`"),
            NoAgentNamed => ("usage", "add -u URL or -a NAME, or set A2A_SERVER"),
            UnknownAgent { known, .. } => match known.len() {
                0 => ("unknown_agent", "register one with `a2ax agent add NAME URL`"),
                1..=NAMES_IN_A_HINT => ("unknown_agent", &*format!("the agents are {}", known.join(", "))),
                _ => ("unknown_agent", "`a2ax agent list` shows them"),
            },
            AmbiguousAddress(..) => ("ambiguous", "give the name"),
            AmbiguousApproval { .. } => ("ambiguous", "give more of the id"),
            InvalidName => ("usage", "write the name first, as in `a2ax agent add scout URL`"),
            NameTaken { .. } => ("name_taken", "choose another name, or add --replace"),
            AgentOfProject { .. } => ("usage", "remove it there"),
            ForeignAgentKey(_) => ("usage", "name its agent with -u or -a"),
            QueryNotRemembered(_) => ("usage", "give that URL again with -u"),
            Address(_) => ("usage", "write https://HOST/PATH or HOST:PORT"),
            Secret(SecretError::InvalidVariableName) => ("usage", "give the name, without $"),
            MissingCredential { .. } => ("missing_credential", "export that variable, or restore that file"),
            CardKeys(_) => ("usage", "--verify takes public keys: a JWKS or PEM, as a file or an https address"),
            HeaderWithoutColon => ("usage", "write -H 'Name: value', and the same in A2AX_HEADER"),
            IncompleteOAuth => ("usage", "give both --oauth-client-id and --oauth-client-secret"),
            AwsWithoutRegion => ("usage", "add --aws-region REGION"),
            PlaintextWithoutGrpc => ("usage", "add -p grpc to --plaintext, or write http:// before the address"),
            UnknownSetting(_) => ("config", "`a2ax config set --help` lists the keys"),
            InvalidPeriod { .. } | InvalidRetries(_) | InvalidVerifyTls(_) => ("config", "see `a2ax config show`"),
            SecretNotShown => ("usage", "`a2ax agent list` says which kinds an agent has"),
            UnknownTask(_) => (
                "unknown_task",
                "`a2ax pending --all` lists them; for another, give its whole id and add -u URL or -a NAME",
            ),
            TaskOfAnotherAgent(_) => ("usage", "leave out -a and -u"),
            _ => ("usage", "see --help"),
        };
        Self::new(Exit::Usage, code, message, hint)
    }
}

fn hint_for_gateway(kind: &GatewayKind) -> &'static str {
    match kind {
        GatewayKind::Catalog => "check that the host serves /.well-known/ai-catalog.json, and any credential",
        GatewayKind::LiteLlm => "check the gateway's URL and --key",
        GatewayKind::Nacos { .. } => "check the URL of the API (port 8848), --username and --password",
        _ => "check the hub's URL, without /agents/NAME, and --bearer",
    }
}

impl From<ServeError> for Failure {
    fn from(error: ServeError) -> Self {
        let hint = match &error {
            ServeError::Listen { source, .. } if source.kind() == io::ErrorKind::InvalidInput => {
                "write --listen HOST:PORT"
            }
            ServeError::Listen { .. } => return Self::io(error, "choose another address with --listen HOST:PORT"),
            ServeError::Store(cause) => return cause.clone().into(),
            ServeError::Worker { .. } => {
                return Self::new(
                    Exit::Error,
                    "worker",
                    error,
                    "what it printed is above; docs/workers.md has the protocol",
                );
            }
            ServeError::Setting(a2ax_server::ConfigError::SigningWithoutPublicUrl) => {
                "add --public-url URL, or public_url to [server]"
            }
            ServeError::NoAgents => "add an [agents.NAME] section with an upstream or a command",
            ServeError::DuplicateName(_) => "give each upstream a name of its own",
            ServeError::NameOfBuiltIn(name) => {
                return Self::usage(format_args!("a sample agent is named {name}"), "give your upstream another name");
            }
            ServeError::Upstream { .. } => "write --upstream NAME=URL",
            ServeError::CardSyntax { .. } | ServeError::CardContent { .. } => "a card is one JSON object in UTF-8",
            _ => "see --help",
        };
        Self::usage(error, hint)
    }
}

impl From<a2ax_server::ConfigError> for Failure {
    fn from(error: a2ax_server::ConfigError) -> Self {
        ServeError::from(error).into()
    }
}

impl From<a2ax_store::Error> for Failure {
    fn from(error: a2ax_store::Error) -> Self {
        use a2ax_store::Error::{Connect, Full, InUse, Open};
        let hint = match error {
            Open { .. } | InUse(_) => "sqlite:PATH names the file",
            Connect { .. } => "check the URL, and that the database exists and is running",
            Full => "make room and try again",
            _ => "try again",
        };
        Self::new(Exit::Error, "store", error, hint)
    }
}
