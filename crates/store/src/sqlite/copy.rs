//! SQLite's two ends of a [copy](crate::copy()).

use std::path::Path;

use rusqlite::{TransactionBehavior, params_from_iter, types::Value};
use tokio::sync::mpsc::{Receiver, Sender};

use super::{SCHEMA, lock};
use crate::{
    Copied, Error,
    copy::{Gatherer, NOT_EMPTY, Piece, Table, cut_short},
};

fn select(table: Table) -> &'static str {
    match table {
        Table::Tasks => {
            "SELECT tasks.id, state, updated, seq, lease <> 0, agent, tenant, caller, name, context
             FROM tasks CROSS JOIN scopes ON scopes.id = scope"
        }
        Table::Entries => "SELECT task, last, skippable, body FROM entries",
        Table::Repeats => {
            "SELECT task, at, digest FROM repeats CROSS JOIN tasks ON tasks.id = task AND tasks.name = repeats.name"
        }
        Table::Webhooks => "SELECT id, task, cursor, failures, due, name, version, config FROM webhooks",
        Table::Audit => "SELECT seq, json FROM audit",
    }
}

fn insert(table: Table) -> &'static str {
    match table {
        Table::Tasks => {
            "INSERT INTO tasks SELECT ?1, id, CAST(?9 AS TEXT), CAST(?10 AS TEXT), ?2, ?3, ?4, ?5 * 2 FROM scopes
             WHERE agent = CAST(?6 AS TEXT) AND tenant = CAST(?7 AS TEXT) AND caller = CAST(?8 AS TEXT)"
        }
        Table::Entries => "INSERT INTO entries VALUES (?, ?, ?, ?)",
        Table::Repeats => "INSERT INTO repeats SELECT ?3, id, name, ?2 FROM tasks WHERE id = ?1",
        Table::Webhooks => {
            "INSERT INTO webhooks (id, task, cursor, failures, due, name, version, config)
             VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT), ?)"
        }
        Table::Audit => "INSERT INTO audit VALUES (?, CAST(? AS TEXT))",
    }
}

/// Takes no lock, so a server may go on writing.
pub(crate) fn read(path: &Path, pieces: &Sender<Piece>) -> Result<(), Error> {
    if path.metadata().map_or(0, |file| file.len()) == 0 {
        return Err(Error::Open { path: path.to_owned(), reason: "there is no store there".into() });
    }
    let mut db = SCHEMA.open(path)?;
    let view = db.transaction()?;
    let send = |piece| pieces.blocking_send(piece).map_err(|_| cut_short());
    send(Piece::Start)?;
    for table in Table::ALL {
        let (mut select, mut gathered) = (view.prepare(select(table))?, Gatherer::new(table));
        let columns = select.column_count();
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let value = |column| match row.get(column)? {
                Value::Text(text) => Ok(Value::Blob(text.into())),
                other => Ok(other),
            };
            gathered.add((0..columns).map(value).collect::<Result<_, Error>>()?).map(send).transpose()?;
        }
        send(gathered.take())?;
    }
    send(Piece::End)
}

pub(crate) fn write(path: &Path, mut pieces: Receiver<Piece>) -> Result<Copied, Error> {
    let _lock = lock(path)?;
    let mut db = SCHEMA.open(path)?;
    let all = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if all.prepare("SELECT 1 FROM tasks UNION ALL SELECT 1 FROM audit")?.exists([])? {
        return Err(Error::Open { path: path.to_owned(), reason: NOT_EMPTY.into() });
    }
    all.execute("DELETE FROM repeats", [])?;
    let mut copied = Copied::default();
    while let Piece::Rows(table, rows) = pieces.blocking_recv().ok_or_else(cut_short)? {
        for row in &rows {
            if let (Table::Tasks, Some(scope)) = (table, row.get(5..8)) {
                let sql =
                    "INSERT OR IGNORE INTO scopes VALUES (NULL, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT))";
                all.prepare_cached(sql)?.execute(params_from_iter(scope))?;
            }
            all.prepare_cached(insert(table))?.execute(params_from_iter(row))?;
        }
        copied.count(table, rows.len());
    }
    all.commit()?;
    // Closing moves the write-ahead log into the file, which then is the whole backup.
    db.close().map_err(|(_, error)| error)?;
    Ok(copied)
}
