//! The store that a user names for a server's tasks.

use std::{fmt, str::FromStr, sync::Arc};

use a2ax_store::{Memory, Place, Postgres, Sqlite, Store, postgres};

use super::ServeError;

/// Where a server keeps its tasks: `memory`, `sqlite:PATH` or `postgres://…`. `Display` leaves out a password.
#[derive(Clone)]
#[non_exhaustive]
pub enum StoreAddress {
    /// In this process, until it ends.
    Memory,
    /// In a file or a database.
    Durable(Place),
}

/// The text is not a [`StoreAddress`]. It is not quoted, because it may hold a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidStore {
    /// It names no kind of store.
    #[error("expected memory, sqlite:PATH or postgres://USER:PASSWORD@HOST/DATABASE")]
    UnknownKind,
    /// The address of Postgres is wrong.
    #[error(transparent)]
    Postgres(a2ax_store::Error),
}

impl StoreAddress {
    /// Opens the store.
    ///
    /// # Errors
    ///
    /// Fails if the file or the database cannot be opened.
    pub async fn open(&self) -> Result<Arc<dyn Store>, ServeError> {
        Ok(match self {
            Self::Memory => Arc::new(Memory::new()),
            Self::Durable(Place::Sqlite(path)) => Arc::new(Sqlite::open(path).await?),
            Self::Durable(Place::Postgres(address)) => Arc::new(Postgres::open(address).await?),
        })
    }
}

impl FromStr for StoreAddress {
    type Err = InvalidStore;

    fn from_str(text: &str) -> Result<Self, InvalidStore> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let (kind, path) = text.split_once(':').unwrap_or((text, ""));
        match (kind.to_ascii_lowercase().as_str(), path.strip_prefix("//").unwrap_or(path)) {
            ("memory", "") | ("sqlite", ":memory:") => Ok(Self::Memory),
            ("sqlite", path) if !path.is_empty() => Ok(Self::Durable(Place::Sqlite(path.into()))),
            ("postgres" | "postgresql", _) => {
                let address = postgres::Address::parse(text).map_err(InvalidStore::Postgres)?;
                Ok(Self::Durable(Place::Postgres(Box::new(address))))
            }
            _ => Err(InvalidStore::UnknownKind),
        }
    }
}

impl fmt::Display for StoreAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::Durable(place) => place.fmt(f),
        }
    }
}
