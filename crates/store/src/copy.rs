//! Copies a whole store into an empty one, between SQLite and Postgres in any direction.

use std::{fmt, path::PathBuf};

use rusqlite::types::Value;
use tokio::sync::mpsc;

use crate::{Error, Existing, postgres, sqlite};

/// A piece of a copy ends once it has this many rows or bytes, which bounds the memory that a copy takes.
const PIECE_ROWS: usize = 4096;
const PIECE_BYTES: usize = 4 << 20;

/// A store is empty if these tables are.
pub(crate) const NEVER_OVERWRITTEN: [&str; 3] = ["tasks", "audit", "conversations"];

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
#[non_exhaustive]
pub struct Copied {
    /// Tasks, each with its whole log.
    pub tasks: usize,
    /// Push configs, each with its cursor.
    pub push_configs: usize,
    /// Idempotency keys, by which duplicate requests are still recognized.
    pub requests: usize,
    /// Entries of the audit.
    pub audit_entries: usize,
}

/// Copies the store as it is at one instant, even while servers use it, and leaves it as it is.
/// The target gets all of it or nothing. Runs that were going on count as abandoned there, so the
/// first server on it resumes or fails them.
///
/// # Errors
///
/// Fails if there is no store at `from`, if the store at `to` is not empty, or if either database
/// fails on the way.
pub async fn copy(from: &Place, to: &Place) -> Result<Copied, Error> {
    copy_over(from, to, Existing::Keep).await
}

/// Only a target in Postgres can be replaced here. A restore replaces a SQLite file as a whole.
pub(crate) async fn copy_over(from: &Place, to: &Place, existing: Existing) -> Result<Copied, Error> {
    let (sender, mut receiver) = mpsc::channel(2);
    let read = async {
        match from.clone() {
            Place::Sqlite(path) => sqlite::blocking(move || sqlite::copy::read(&path, &sender)).await,
            Place::Postgres(address) => postgres::copy::read(&address, sender).await,
        }
    };
    let write = async {
        // Waits for `Piece::Start`, so that the target is not even made unless the source opens.
        receiver.recv().await.ok_or_else(source_failed)?;
        match to.clone() {
            Place::Sqlite(path) => sqlite::blocking(move || sqlite::copy::write(&path, receiver)).await,
            Place::Postgres(address) => postgres::copy::write(&address, receiver, existing).await,
        }
    };
    // A reader stops without an error when the writer fails. So an error of the reader's came first.
    let (read, written) = tokio::join!(read, write);
    read?;
    written
}

/// What the reader sends to the writer.
pub(crate) enum Piece {
    /// The source has opened.
    Start,
    /// Rows with the table's [columns](Table::columns).
    Rows(Table, Vec<Vec<Value>>),
    /// Everything was read. The target commits only on this.
    End,
}

/// A table that both backends have. Row ids are copied too, since the target has none of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    Tasks,
    Entries,
    IdempotencyKeys,
    Webhooks,
    Audit,
    Conversations,
    Queue,
}

/// The type of a column on its way between the backends.
#[derive(Clone, Copy)]
pub(crate) enum ColumnType {
    /// An integer, or null.
    Integer,
    /// A blob. Text travels as its bytes.
    Bytes,
}

impl Table {
    /// Every table, each after those that it refers to.
    pub const ALL: [Self; 7] = [
        Self::Tasks,
        Self::Entries,
        Self::IdempotencyKeys,
        Self::Webhooks,
        Self::Audit,
        Self::Conversations,
        Self::Queue,
    ];

    /// The columns of a copied row. Each backend selects them, and binds them, in this order.
    pub fn columns(self) -> &'static [(&'static str, ColumnType)] {
        use ColumnType::{Bytes, Integer};
        match self {
            Self::Tasks => &[
                ("id", Integer),
                ("state", Integer),
                ("updated", Integer),
                ("seq", Integer),
                ("leased", Integer),
                ("agent", Bytes),
                ("tenant", Bytes),
                ("caller", Bytes),
                ("name", Bytes),
                ("context", Bytes),
            ],
            Self::Entries => &[("task", Integer), ("last", Integer), ("skippable", Integer), ("body", Bytes)],
            // The task is 0 if it has been purged.
            Self::IdempotencyKeys => &[("task", Integer), ("at", Integer), ("digest", Bytes), ("name", Bytes)],
            Self::Webhooks => &[
                ("id", Integer),
                ("task", Integer),
                ("cursor", Integer),
                ("failures", Integer),
                ("due", Integer),
                ("name", Bytes),
                ("version", Bytes),
                ("config", Bytes),
            ],
            Self::Audit => &[("seq", Integer), ("json", Bytes)],
            Self::Conversations => &[
                ("updated", Integer),
                ("agent", Bytes),
                ("tenant", Bytes),
                ("caller", Bytes),
                ("context", Bytes),
                ("state", Bytes),
            ],
            Self::Queue => &[
                ("position", Integer),
                ("task", Integer),
                ("line", Integer),
                ("priority", Integer),
                ("due", Integer),
                ("bytes", Integer),
                ("since", Integer),
                ("behind", Integer),
                ("agent", Bytes),
                ("conversation", Bytes),
                ("ticket", Bytes),
            ],
        }
    }
}

/// The agent, tenant and caller in a row of a table that has them.
pub(crate) fn scope_of(table: Table, row: &[Value]) -> [&[u8]; 3] {
    ["agent", "tenant", "caller"].map(|wanted| {
        let mut columns = table.columns().iter().zip(row);
        columns.find(|((name, _), _)| *name == wanted).map_or(&[][..], |(_, value)| blob(value))
    })
}

/// The bytes of a blob. Any other value has none.
pub(crate) fn blob(value: &Value) -> &[u8] {
    if let Value::Blob(bytes) = value { bytes } else { &[] }
}

/// Collects a table's rows into pieces of bounded size.
pub(crate) struct PieceBuilder {
    table: Table,
    rows: Vec<Vec<Value>>,
    bytes: usize,
}

impl PieceBuilder {
    pub fn new(table: Table) -> Self {
        Self { table, rows: Vec::new(), bytes: 0 }
    }

    /// Adds a row, and returns the piece if that fills it.
    pub fn add(&mut self, row: Vec<Value>) -> Option<Piece> {
        self.bytes += row.iter().map(|value| blob(value).len()).sum::<usize>();
        self.rows.push(row);
        if self.rows.len() == PIECE_ROWS || self.bytes >= PIECE_BYTES { Some(self.take()) } else { None }
    }

    /// Returns the rows so far, and begins a new piece.
    pub fn take(&mut self) -> Piece {
        self.bytes = 0;
        Piece::Rows(self.table, std::mem::take(&mut self.rows))
    }
}

impl Copied {
    pub(crate) fn count(&mut self, table: Table, rows: usize) {
        match table {
            Table::Tasks => self.tasks += rows,
            Table::Entries | Table::Conversations | Table::Queue => {}
            Table::IdempotencyKeys => self.requests += rows,
            Table::Webhooks => self.push_configs += rows,
            Table::Audit => self.audit_entries += rows,
        }
    }
}

/// The writer's error when the reader stops before [`Piece::End`].
pub(crate) fn source_failed() -> Error {
    Error::failed("the copy was cut short")
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(address) => address.fmt(f),
        }
    }
}
