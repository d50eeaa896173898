//! SQLite's two ends of a [copy](crate::copy()).

use std::path::Path;

use a2ax_sqlite::begin_write;
use rusqlite::{Connection, Row, params_from_iter, types::Value};
use tokio::sync::mpsc::{Receiver, Sender};

use super::{
    SCHEMA, backup, lock,
    task_row::{ABANDONED, FREE, QUEUED},
};
use crate::{
    Copied, Error,
    copy::{NEVER_OVERWRITTEN, Piece, PieceBuilder, Table, scope_of, source_failed},
};

/// Selects the table's [columns](Table::columns).
fn select(table: Table) -> String {
    match table {
        Table::Tasks => format!(
            "SELECT tasks.id, state, updated, seq, lease <> {FREE}, agent, tenant, caller, name, context
             FROM tasks CROSS JOIN scopes ON scopes.id = scope"
        ),
        Table::Entries => "SELECT task, last, skippable, body FROM entries".into(),
        Table::IdempotencyKeys => "SELECT coalesce(tasks.id, 0), at, digest, repeats.name FROM repeats
                                   LEFT JOIN tasks ON tasks.id = task AND tasks.name = repeats.name"
            .into(),
        Table::Webhooks => "SELECT id, task, cursor, failures, due, name, version, config FROM webhooks".into(),
        Table::Audit => "SELECT seq, json FROM audit".into(),
        Table::Conversations => {
            "SELECT updated, agent, tenant, caller, context, coalesce(state, x'') FROM conversations".into()
        }
        Table::Queue => "SELECT position, task, line, priority, due, bytes, since, behind, agent,
                             coalesce(conversation, x''), ticket FROM queue"
            .into(),
    }
}

/// Inserts one row of the table's [columns](Table::columns). A leased task becomes an abandoned one.
fn insert(table: Table) -> String {
    match table {
        Table::Tasks => format!(
            "INSERT INTO tasks (id, state, updated, seq, lease, scope, name, context)
             SELECT ?1, ?2, ?3, ?4, iif(?5, {ABANDONED}, {FREE}), id, CAST(?9 AS TEXT), CAST(?10 AS TEXT) FROM scopes
             WHERE agent = CAST(?6 AS TEXT) AND tenant = CAST(?7 AS TEXT) AND caller = CAST(?8 AS TEXT)"
        ),
        Table::Entries => "INSERT INTO entries (task, last, skippable, body) VALUES (?, ?, ?, ?)".into(),
        Table::IdempotencyKeys => {
            "INSERT INTO repeats (task, at, digest, name) VALUES (?, ?, ?, CAST(? AS TEXT))".into()
        }
        Table::Webhooks => "INSERT INTO webhooks (id, task, cursor, failures, due, name, version, config)
                            VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT), ?)"
            .into(),
        Table::Audit => "INSERT INTO audit (seq, json) VALUES (?, CAST(? AS TEXT))".into(),
        Table::Conversations => "INSERT INTO conversations (updated, agent, tenant, caller, context, state) VALUES
            (?, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT), nullif(?, x''))"
            .into(),
        Table::Queue => "INSERT INTO queue
            (position, task, line, priority, due, bytes, since, behind, agent, conversation, ticket)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT), nullif(?, x''), ?)"
            .into(),
    }
}

const INSERT_SCOPE: &str =
    "INSERT OR IGNORE INTO scopes (agent, tenant, caller) VALUES (CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT))";

/// Sends the whole store, or stops early if the writer has gone. It takes no lock, so a server may
/// go on writing.
pub(crate) fn read(path: &Path, pieces: &Sender<Piece>) -> Result<(), Error> {
    let (_draft, mut db) = backup::open_current(path)?;
    let view = db.transaction()?;
    // A failure to send is the writer's to report.
    pieces.blocking_send(Piece::Start).ok();
    for table in Table::ALL {
        let mut select = view.prepare(&select(table))?;
        let mut rows = select.query([])?;
        let mut builder = PieceBuilder::new(table);
        while let Some(row) = rows.next()? {
            if let Some(piece) = builder.add(values(table, row)?)
                && pieces.blocking_send(piece).is_err()
            {
                return Ok(());
            }
        }
        pieces.blocking_send(builder.take()).ok();
    }
    pieces.blocking_send(Piece::End).ok();
    Ok(())
}

fn values(table: Table, row: &Row<'_>) -> rusqlite::Result<Vec<Value>> {
    let value = |index| match row.get(index)? {
        Value::Text(text) => Ok(Value::Blob(text.into())),
        other => Ok(other),
    };
    (0..table.columns().len()).map(value).collect()
}

/// Whether a store of any version holds nothing that a copy would overwrite.
pub(super) fn is_empty(db: &Connection) -> Result<bool, Error> {
    for table in NEVER_OVERWRITTEN {
        let exists = db.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?")?.exists([table])?;
        if exists && db.prepare(&format!("SELECT 1 FROM {table}"))?.exists([])? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Writes all the pieces in one transaction.
pub(crate) fn write(path: &Path, mut pieces: Receiver<Piece>) -> Result<Copied, Error> {
    let _lock = lock(path)?;
    let mut db = SCHEMA.open(path)?;
    let transaction = begin_write(&mut db)?;
    if !is_empty(&transaction)? {
        return Err(Error::NotEmpty(path.display().to_string()));
    }
    // A store without tasks may still have the idempotency keys and figures of those that were purged.
    transaction.execute_batch("DELETE FROM repeats; DELETE FROM figures; DELETE FROM figure_totals")?;
    let mut copied = Copied::default();
    while let Piece::Rows(table, rows) = pieces.blocking_recv().ok_or_else(source_failed)? {
        let mut insert = transaction.prepare_cached(&insert(table))?;
        for row in &rows {
            if table == Table::Tasks {
                transaction.prepare_cached(INSERT_SCOPE)?.execute(scope_of(table, row))?;
            }
            insert.execute(params_from_iter(row))?;
        }
        copied.count(table, rows.len());
    }
    transaction.execute_batch(include_str!("recount.sql"))?;
    // The search index and the figures are not copied, but made again from the logs.
    transaction.execute("INSERT INTO search_marks SELECT id, seq FROM tasks", [])?;
    let waiting = "SELECT task FROM queue WHERE since IS NOT NULL";
    transaction.execute(&format!("UPDATE tasks SET lease = {QUEUED} WHERE id IN ({waiting})"), [])?;
    transaction.commit()?;
    // Closing moves the write-ahead log into the file, so that the file alone is a whole backup.
    db.close().map_err(|(_, error)| error)?;
    Ok(copied)
}
