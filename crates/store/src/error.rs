use std::path::PathBuf;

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
    #[error("an unknown field has the name of one of A2A's: {0}")]
    Unstorable(String),
    /// The task was removed while it was being read.
    #[error("the task is no longer kept")]
    Gone,
    /// Another server holds the file.
    #[error("another server is using {}; stop it, or give this one another file", .0.display())]
    InUse(PathBuf),
    /// The file cannot be used. It was left as it was.
    #[error("cannot open {}: {reason}", path.display())]
    Open {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The database cannot be used. It was left as it was.
    #[error("cannot use {place}: {reason}")]
    Connect {
        /// Where it is, without any secret.
        place: String,
        /// What is wrong.
        reason: String,
    },
    /// The connection broke during an append, which may have been committed. Making the same
    /// append again until it gives an outcome settles that, and writes it at most once.
    #[error("the store failed during a write: {0}")]
    InDoubt(String),
    /// The database failed. Trying again later may work.
    #[error("the store failed: {0}")]
    Failed(String),
}
