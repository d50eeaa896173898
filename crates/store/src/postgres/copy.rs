//! Postgres's two ends of a [copy](crate::copy()).

use std::pin::pin;

use futures_util::TryStreamExt;
use rusqlite::types::Value;
use tokio::sync::mpsc::{Receiver, Sender};
use tokio_postgres::{Row, types::Type};

use super::{
    Address, columns, first_connection,
    leases::NOBODY,
    pool::{Param, Pool},
    schema,
};
use crate::{
    Copied, Error,
    copy::{Gatherer, NOT_EMPTY, Piece, Table, blob, cut_short},
};

fn select(table: Table) -> &'static str {
    match table {
        Table::Tasks => {
            "SELECT id, state, updated, seq, (holder IS NOT NULL)::int::bigint, agent, tenant, caller, name, context
             FROM a2ax.tasks"
        }
        Table::Entries => "SELECT task, last, skippable::int::bigint, body FROM a2ax.entries",
        Table::Repeats => "SELECT id, at, digest FROM a2ax.repeats JOIN a2ax.tasks ON scope || name = task",
        Table::Webhooks => "SELECT id, task, cursor, failures, due, name, version, config FROM a2ax.webhooks",
        Table::Audit => "SELECT seq, json FROM a2ax.audit",
    }
}

/// Each takes an array for each column. Tasks take their scopes' hashes as well.
fn insert(table: Table) -> String {
    match table {
        Table::Tasks => format!(
            "INSERT INTO a2ax.tasks (id, state, updated, seq, holder, agent, tenant, caller, name, context, scope)
             SELECT unnest($1), unnest($2), unnest($3), unnest($4), {NOBODY} * nullif(unnest($5), 0),
                 unnest($6), unnest($7), unnest($8), unnest($9), unnest($10), unnest($11)"
        ),
        Table::Entries => "INSERT INTO a2ax.entries (task, last, skippable, body)
                           SELECT unnest($1), unnest($2), unnest($3) <> 0, unnest($4)"
            .into(),
        Table::Repeats => "INSERT INTO a2ax.repeats
                           SELECT at, digest, (SELECT scope || name FROM a2ax.tasks WHERE id = given.task)
                           FROM unnest($1, $2, $3) AS given (task, at, digest)"
            .into(),
        Table::Webhooks => "INSERT INTO a2ax.webhooks (id, task, cursor, failures, due, name, version, config)
                            SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8)"
            .into(),
        Table::Audit => "INSERT INTO a2ax.audit SELECT * FROM unnest($1, $2)".into(),
    }
}

const BEGIN: &str = "BEGIN; SET LOCAL statement_timeout = 0; SELECT a2ax.durably();
                     LOCK a2ax.tasks, a2ax.audit IN EXCLUSIVE MODE; DELETE FROM a2ax.repeats; DELETE FROM a2ax.counts";
const COMMIT: &str = "
    INSERT INTO a2ax.counts SELECT scope, state, 0, count(*) FROM a2ax.tasks GROUP BY scope, state;
    SELECT setval(pg_get_serial_sequence('a2ax.tasks', 'id'), max(id)) FROM a2ax.tasks;
    SELECT setval(pg_get_serial_sequence('a2ax.webhooks', 'id'), max(id)) FROM a2ax.webhooks;
    SELECT setval(pg_get_serial_sequence('a2ax.audit', 'seq'), max(seq)) FROM a2ax.audit;
    ANALYZE a2ax.tasks, a2ax.entries, a2ax.repeats, a2ax.webhooks, a2ax.counts;
    COMMIT";

pub(crate) async fn read(address: &Address, pieces: Sender<Piece>) -> Result<(), Error> {
    let db = first_connection(address, &Pool::new(address, 1)?).await?;
    if !schema::is_current(&db).await.map_err(|reason| address.refused(reason))? {
        return Err(address.refused("there is no store there, or an older one; serving from it brings it up to date"));
    }
    db.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0").await?;
    let send = async |piece| pieces.send(piece).await.map_err(|_| cut_short());
    send(Piece::Start).await?;
    for table in Table::ALL {
        let mut rows = pin!(db.query_typed_raw(select(table), Vec::<(i64, Type)>::new()).await?);
        let mut gathered = Gatherer::new(table);
        while let Some(row) = rows.try_next().await? {
            if let Some(piece) = gathered.add(values(&row)?) {
                send(piece).await?;
            }
        }
        send(gathered.take()).await?;
    }
    db.batch_execute("COMMIT").await?;
    send(Piece::End).await
}

fn values(row: &Row) -> Result<Vec<Value>, tokio_postgres::Error> {
    let value = |(at, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::BYTEA => row.try_get(at).map(Value::Blob),
        _ => row.try_get::<_, Option<i64>>(at).map(Value::from),
    };
    row.columns().iter().enumerate().map(value).collect()
}

pub(crate) async fn write(address: &Address, mut pieces: Receiver<Piece>) -> Result<Copied, Error> {
    let db = first_connection(address, &Pool::new(address, 1)?).await?;
    schema::migrate(&db).await.map_err(|reason| address.refused(reason))?;
    let must_be_empty = async || {
        let any = db.query_typed("(SELECT FROM a2ax.tasks UNION ALL SELECT FROM a2ax.audit) LIMIT 1", &[]).await?;
        if any.is_empty() { Ok(()) } else { Err(address.refused(NOT_EMPTY)) }
    };
    // Before the lock too, so that naming a store in use does not hold its servers up.
    must_be_empty().await?;
    db.batch_execute(BEGIN).await?;
    must_be_empty().await?;

    let mut copied = Copied::default();
    while let Piece::Rows(table, rows) = pieces.recv().await.ok_or_else(cut_short)? {
        let Some(first) = rows.first() else { continue };
        let integer = |value: &Value| if let Value::Integer(number) = value { Some(*number) } else { None };
        // In every table the integers come first.
        let split = first.iter().take_while(|value| !matches!(value, Value::Blob(_))).count();
        let integers: Vec<Vec<_>> = (0..split).map(|at| rows.iter().map(|row| integer(&row[at])).collect()).collect();
        let blobs: Vec<Vec<_>> =
            (split..first.len()).map(|at| rows.iter().map(|row| blob(&row[at])).collect()).collect();
        let scope = |row: &Vec<Value>| columns::scope_hash([5, 6, 7].map(|at| blob(&row[at])));
        let scopes = (table == Table::Tasks).then(|| rows.iter().map(scope).collect::<Vec<_>>());
        let columns = integers.iter().map(Param::typed).chain(blobs.iter().map(Param::typed));
        let columns: Vec<_> = columns.chain(scopes.iter().map(Param::typed)).collect();
        db.query_typed(&insert(table), &columns).await?;
        copied.count(table, rows.len());
    }
    db.batch_execute(COMMIT).await?;
    Ok(copied)
}
