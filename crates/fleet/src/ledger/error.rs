//! Why a ledger fails.

/// Why a ledger could not do what was asked. A write that fails has changed nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LedgerError {
    /// The file cannot be used. It was left as it was.
    #[cfg(feature = "sqlite")]
    #[error(transparent)]
    Open(std::sync::Arc<a2ax_sqlite::OpenError>),
    /// The storage failed. Trying again later may work.
    #[error("the ledger failed: {0}")]
    Failed(#[source] std::sync::Arc<dyn std::error::Error + Send + Sync>),
}

impl LedgerError {
    /// A failure of the storage behind a ledger.
    pub fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Failed(std::sync::Arc::new(cause))
    }
}
