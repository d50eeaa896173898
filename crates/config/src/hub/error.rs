//! Why a server cannot be set up.

use std::{io, path::PathBuf};

use a2ax_proto::codec::Malformed;

use crate::Error;

/// Why a server cannot be set up as its flags and its file say.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The server refuses a setting.
    #[error(transparent)]
    Setting(#[from] a2ax_server::ConfigError),
    /// A file holds no private key that can sign.
    #[error("cannot sign with {}: {source}", path.display())]
    SigningKey {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        source: a2ax_server::SigningKeyError,
    },
    /// A key would sign both cards and callers' tokens.
    #[error("one key is in both the identity key's file and the sign key's; make a key of its own for each")]
    SharedKey,
    /// The address cannot be listened on.
    #[error("cannot listen on {address}: {source}")]
    Listen {
        /// The address.
        address: String,
        /// Why not.
        source: io::Error,
    },
    /// The store cannot be opened.
    #[error(transparent)]
    Store(#[from] a2ax_store::Error),
    /// The file with the hub's identity key cannot be used.
    #[error("cannot use {} as the identity key: {source}", path.display())]
    IdentityKey {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        source: a2ax_server::SigningKeyError,
    },
    /// A hub would have no agent.
    #[error("there is no agent to serve")]
    NoAgents,
    /// Two upstreams that are not in the file have this name.
    #[error("two upstreams are named {0}")]
    DuplicateName(String),
    /// Another agent has the name of one of the program's own.
    #[error("a built-in agent is named {0}")]
    NameOfBuiltIn(String),
    /// The settings of an upstream that is not in the file make no client.
    #[error("the upstream {name}: {source}")]
    Upstream {
        /// Its name.
        name: String,
        /// What is wrong.
        source: Box<Error>,
    },
    /// A program's workers do not start.
    #[error("{name}: {source}")]
    Worker {
        /// The program's name.
        name: String,
        /// Why not.
        source: a2ax_program::StartError,
    },
    /// A card's file is not a JSON object.
    #[error("{} is not an agent card: {source}", path.display())]
    CardSyntax {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        source: Malformed,
    },
    /// The members of a card's file do not make a card together.
    #[error("{} is not an agent card: {}", path.display(), super::card::without_position(source))]
    CardContent {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        source: serde_json::Error,
    },
}

impl From<a2ax_server::ConfigError> for Error {
    fn from(error: a2ax_server::ConfigError) -> Self {
        Self::Serve(error.into())
    }
}
