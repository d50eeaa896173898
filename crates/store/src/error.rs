//! Why a call to a store fails.

use std::{fmt, ops::Deref, path::PathBuf, sync::Arc};

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a store could not do what was asked. A write that fails has changed nothing,
/// unless it is [in doubt](Error::InDoubt).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The disk, or the memory store's cap, has no room.
    #[error("the store is full")]
    Full,
    /// The task has [`MAX_WEBHOOKS`](crate::MAX_WEBHOOKS) already.
    #[error("a task can have at most {} push configs; delete one first", crate::MAX_WEBHOOKS)]
    TooManyWebhooks,
    /// An unknown field has a name that A2A gives a meaning, so the entry would not read back.
    // The cause may quote a value of any length.
    #[error("an unknown field has the name of one of A2A's: {:.200}", .0.to_string())]
    Unstorable(#[source] Cause),
    /// The task was removed while it was being read.
    #[error("the task is no longer kept")]
    Gone,
    /// A read was not made, because it needs more bytes than it was allowed.
    #[error("the read needs about {bytes} bytes, which is more than it may take")]
    Exceeds {
        /// About how many it needs.
        bytes: usize,
    },
    /// Another server holds the file.
    #[error("another server is using {}; stop it, or give this one another file", .0.display())]
    InUse(PathBuf),
    /// A copy or a restore was refused, because it would overwrite the store at this place.
    #[error("{0} is not empty")]
    NotEmpty(String),
    /// The file cannot be used. It was left as it was.
    #[error("cannot open {}: {cause}", path.display())]
    Open {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        #[source]
        cause: Cause,
    },
    /// The database cannot be used. It was left as it was.
    #[error("cannot use {place}: {cause}")]
    Connect {
        /// Where it is, without any secret.
        place: String,
        /// What is wrong.
        #[source]
        cause: Cause,
    },
    /// The connection broke during an append, which may have been committed. Retrying the same
    /// append until it has an outcome is safe, and writes it at most once.
    #[error("the store failed during a write: {0}")]
    InDoubt(#[source] Cause),
    /// The database failed. Trying again later may work.
    #[error("the store failed: {0}")]
    Failed(#[source] Cause),
}

impl Error {
    pub(crate) fn check_bound(bytes: usize, max_bytes: usize) -> Result<(), Self> {
        if bytes > max_bytes { Err(Self::Exceeds { bytes }) } else { Ok(()) }
    }

    /// Whether a stored row cannot be decoded, so that reading it again will not help.
    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Failed(cause) if cause.is::<InvalidRow>())
    }

    pub(crate) fn failed(cause: impl Into<BoxError>) -> Self {
        Self::Failed(Cause::new(cause))
    }
}

/// The error behind an [`Error`]. It dereferences to that error, so it can be downcast.
///
/// It is shared, because all the writes of one group commit fail for the same cause. Two causes are
/// equal only if one is a clone of the other.
#[derive(Clone, Debug)]
pub struct Cause(Arc<dyn std::error::Error + Send + Sync>);

impl Cause {
    pub(crate) fn new(error: impl Into<BoxError>) -> Self {
        Self(error.into().into())
    }
}

impl Deref for Cause {
    type Target = dyn std::error::Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Cause {}

#[derive(Debug, thiserror::Error)]
#[error("a stored row is not valid: {0}")]
struct InvalidRow(#[source] serde_json::Error);

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::failed(InvalidRow(error))
    }
}
