//! Copies a whole store into an empty one, between SQLite and Postgres in any direction.

use std::{fmt, path::PathBuf};

use rusqlite::types::Value;
use tokio::sync::mpsc;

use crate::{Error, postgres, sqlite};

/// A piece ends once it has this many rows or bytes, which bounds the memory that a copy takes.
const PIECE_ROWS: usize = 4096;
const PIECE_BYTES: usize = 4 << 20;

/// Where a store is.
#[derive(Clone, Debug)]
pub enum Place {
    /// In this file.
    Sqlite(PathBuf),
    /// In this database.
    Postgres(Box<postgres::Address>),
}

/// How much was copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Copied {
    /// Tasks, each with its whole log.
    pub tasks: usize,
    /// Push configs, each with its cursor.
    pub push_configs: usize,
    /// Requests whose repeats are still recognized.
    pub requests: usize,
    /// Lines of the audit.
    pub audit_entries: usize,
}

/// Copies the store as it is at one instant, even while servers use it, and leaves it as it is.
/// The target gets all of it or nothing. Runs that were going on count as abandoned there, so the
/// first server on it resumes or fails them.
pub async fn copy(from: &Place, to: &Place) -> Result<Copied, Error> {
    let (pieces, mut received) = mpsc::channel(2);
    let read = async {
        match from.clone() {
            Place::Sqlite(path) => sqlite::blocking(move || sqlite::copy::read(&path, &pieces)).await,
            Place::Postgres(address) => postgres::copy::read(&address, pieces).await,
        }
    };
    let write = async {
        // The target is not even made unless the source opens.
        received.recv().await.ok_or_else(cut_short)?;
        match to.clone() {
            Place::Sqlite(path) => sqlite::blocking(move || sqlite::copy::write(&path, received)).await,
            Place::Postgres(address) => postgres::copy::write(&address, received).await,
        }
    };
    match tokio::join!(read, write) {
        (Err(error), _) if error != cut_short() => Err(error),
        (_, written) => written,
    }
}

/// The tables in the order of copying, each with the columns that both sides agree on. Values are
/// integers, nulls or blobs. Row ids are kept, since the target has none of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    /// id, state, updated, seq, whether leased, agent, tenant, caller, name, context
    Tasks,
    /// task, last, skippable, body
    Entries,
    /// task, at, digest
    Repeats,
    /// id, task, cursor, failures, due, name, version, config
    Webhooks,
    /// seq, json
    Audit,
}

impl Table {
    pub const ALL: [Self; 5] = [Self::Tasks, Self::Entries, Self::Repeats, Self::Webhooks, Self::Audit];
}

pub(crate) enum Piece {
    Start,
    Rows(Table, Vec<Vec<Value>>),
    /// Only this lets the target commit.
    End,
}

/// Gathers a table's rows into pieces.
pub(crate) struct Gatherer {
    table: Table,
    rows: Vec<Vec<Value>>,
    bytes: usize,
}

impl Gatherer {
    pub fn new(table: Table) -> Self {
        Self { table, rows: Vec::new(), bytes: 0 }
    }

    /// Gives a piece if this row fills one.
    pub fn add(&mut self, row: Vec<Value>) -> Option<Piece> {
        self.bytes += row.iter().map(|value| blob(value).len()).sum::<usize>();
        self.rows.push(row);
        (self.rows.len() == PIECE_ROWS || self.bytes >= PIECE_BYTES).then(|| self.take())
    }

    pub fn take(&mut self) -> Piece {
        self.bytes = 0;
        Piece::Rows(self.table, std::mem::take(&mut self.rows))
    }
}

pub(crate) fn blob(value: &Value) -> &[u8] {
    if let Value::Blob(bytes) = value { bytes } else { &[] }
}

impl Copied {
    pub(crate) fn count(&mut self, table: Table, rows: usize) {
        match table {
            Table::Tasks => self.tasks += rows,
            Table::Entries => {}
            Table::Repeats => self.requests += rows,
            Table::Webhooks => self.push_configs += rows,
            Table::Audit => self.audit_entries += rows,
        }
    }
}

/// What one side sees when the other has failed.
pub(crate) fn cut_short() -> Error {
    Error::Failed("the copy was cut short".into())
}

pub(crate) const NOT_EMPTY: &str = "it is not empty, and a copy never merges or overwrites; choose a new one";

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(address) => address.fmt(f),
        }
    }
}
