//! What can go wrong with a setting or a file.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{InvalidPeriod, SecretError};

/// Why a setting or a file cannot be used. The text never holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The user has no home folder, and `A2AX_HOME` is not set.
    #[error(transparent)]
    NoHome(etcetera::HomeDirError),
    /// A file cannot be read.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// Why not.
        source: io::Error,
    },
    /// A file cannot be written.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// Why not.
        source: io::Error,
    },
    /// The registry cannot be parsed. The parser's error is left out, because it may quote a secret.
    #[error("{} is damaged at line {line}", path.display())]
    DamagedRegistry {
        /// The file.
        path: PathBuf,
        /// Where the parser stopped.
        line: usize,
    },
    /// A file has mistakes.
    #[error("{}", one_per_line(path, mistakes))]
    Mistakes {
        /// The file.
        path: PathBuf,
        /// What it was read as.
        kind: FileKind,
        /// The first hundred, in the order of their lines.
        mistakes: Vec<Mistake>,
    },
    /// A hub's file was given where a project's file belongs.
    #[error("{} is a hub's file, but this command takes a project's file", .0.display())]
    HubFileAsProject(PathBuf),
    /// A project's file was given where a hub's file belongs.
    #[error("{} is a project's file, but this command takes a hub's file", .0.display())]
    ProjectAsHubFile(PathBuf),

    /// Nothing says which agent to call.
    #[error("no agent is named")]
    NoAgentNamed,
    /// No agent has this name, number or address.
    #[error("no agent is registered {}", name.as_ref().map_or("at that address".into(), |name| format!("as {name:?}")))]
    UnknownAgent {
        /// What was asked for, unless it is an address, which may hold a secret.
        name: Option<String>,
        /// The names that there are.
        known: Vec<String>,
    },
    /// These two agents are registered at the address that was asked for.
    #[error("both {0} and {1} are at that address")]
    AmbiguousAddress(String, String),
    /// An agent cannot be registered under that name.
    #[error("a name is up to 100 letters, digits, `-`, `_` and `.`, is not a number and does not start with `-`")]
    InvalidName,
    /// An agent at another address has the name.
    #[error("{name} is already the name of {address}")]
    NameTaken {
        /// The name.
        name: String,
        /// The other agent's address, without its secrets.
        address: String,
    },
    /// The agent cannot be removed from the registry, because it is in a project's file.
    #[error("{name} is in {}", path.display())]
    AgentOfProject {
        /// The agent.
        name: String,
        /// The project's file.
        path: PathBuf,
    },
    /// Another program remembered the task, under this name for its agent.
    #[error("the task was sent to {0:?}")]
    ForeignAgentKey(String),
    /// The task went to this address with a query. A query may hold a secret, so it is not stored.
    #[error("the task was sent to {0} with a query, which is not remembered")]
    QueryNotRemembered(String),

    /// The agent's address cannot be parsed.
    #[error(transparent)]
    Address(a2ax_client::Error),
    /// The client refuses a setting, or a call failed.
    #[error(transparent)]
    Client(#[from] a2ax_client::Error),
    /// A PEM file holds no usable certificate or key.
    #[error("{}: {source}", path.display())]
    Certificate {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        source: a2ax_client::Error,
    },
    /// `verify` names no keys that a card could be verified with.
    #[error("{0}")]
    CardKeys(String),
    /// A secret cannot be read.
    #[error(transparent)]
    Secret(#[from] SecretError),
    /// A secret that is stored for a named agent cannot be read.
    #[error("the credential of {agent} is missing: {source}")]
    MissingCredential {
        /// The agent or the gateway.
        agent: String,
        /// Why the secret cannot be read.
        source: SecretError,
    },
    /// The header is not quoted, because it may be a bare secret.
    #[error("a header has no colon")]
    HeaderWithoutColon,
    /// Only one of the OAuth2 client's id and secret is given.
    #[error("OAuth2 needs a client id and a secret")]
    IncompleteOAuth,
    /// An AWS service or profile is given without a region.
    #[error("signing for AWS needs a region")]
    AwsWithoutRegion,
    /// `plaintext` is set, but the binding is not pinned to gRPC.
    #[error("plaintext is for gRPC only")]
    PlaintextWithoutGrpc,

    /// No setting has this key. It is quoted only if it cannot hold a secret.
    #[error("unknown key{}", .0.as_ref().map(|key| format!(" {key:?}")).unwrap_or_default())]
    UnknownSetting(Option<String>),
    /// The value of a setting is not a duration.
    #[error("{key}: {source}")]
    InvalidPeriod {
        /// The setting.
        key: &'static str,
        /// What was expected.
        source: InvalidPeriod,
    },
    /// The value of a setting is not a number.
    #[error("retries: expected a whole number")]
    InvalidRetries(#[source] std::num::ParseIntError),
    /// The value of a setting is not a boolean.
    #[error("verify_tls: expected true or false")]
    InvalidVerifyTls(#[source] std::str::ParseBoolError),
    /// A setting that holds a secret was asked for.
    #[error("a secret is never shown")]
    SecretNotShown,

    /// The ledger failed, or a call about one of its tasks did.
    #[cfg(feature = "ledger")]
    #[error(transparent)]
    Fleet(#[from] a2ax_fleet::Error),
    /// No remembered task has this id, or an id that starts so.
    #[cfg(feature = "ledger")]
    #[error("no task that was sent from here matches {0:?}")]
    UnknownTask(String),
    /// This `ID@AGENT` is not a task of the agent that the command names.
    #[cfg(feature = "ledger")]
    #[error("{0:?} is another agent's task")]
    TaskOfAnotherAgent(String),
    /// No open approval has this id or short id.
    #[cfg(feature = "ledger")]
    #[error("no open approval has the id {0:?}; it may have been decided")]
    UnknownApproval(String),
    /// A short id fits several approvals.
    #[cfg(feature = "ledger")]
    #[error("{reference:?} is the start of {matches} approvals' ids")]
    AmbiguousApproval {
        /// The short id.
        reference: String,
        /// How many it fits.
        matches: usize,
    },
    /// A gateway did not list its agents.
    #[cfg(feature = "discover")]
    #[error("{source}")]
    Gateway {
        /// What kind of gateway it is.
        kind: Box<crate::GatewayKind>,
        /// Why not.
        source: a2ax_client::Error,
    },
    /// A server cannot be set up as asked.
    #[cfg(feature = "hub")]
    #[error(transparent)]
    Serve(#[from] crate::hub::ServeError),
}

/// One of the files that people write by hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// The user's own `config.toml`.
    Settings,
    /// A project's agents.
    Project,
    /// A hub's agents, callers and settings.
    Hub,
    /// The card of a served program.
    Card,
}

/// One thing that is wrong in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Mistake {
    /// Its line, counted from 1.
    pub line: usize,
    /// What is wrong. The line itself is never quoted, because it may hold a secret.
    pub message: String,
}

impl Error {
    pub(crate) fn read(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Read { path: path.to_owned(), source }
    }

    pub(crate) fn write(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write { path: path.to_owned(), source }
    }

    /// Says whose secret it is, if this is about a secret that cannot be read.
    pub(crate) fn of_agent(self, agent: &str) -> Self {
        match self {
            Self::Secret(source) => Self::MissingCredential { agent: agent.to_owned(), source },
            other => other,
        }
    }
}

fn one_per_line(path: &Path, mistakes: &[Mistake]) -> String {
    let lines = mistakes.iter().map(|mistake| format!("{}:{}: {}", path.display(), mistake.line, mistake.message));
    lines.collect::<Vec<_>>().join("\n")
}
