//! Postgres's two ends of a [copy](crate::copy()).

use std::pin::pin;

use futures_util::TryStreamExt;
use rusqlite::types::Value;
use tokio::sync::mpsc::{Receiver, Sender};
use tokio_postgres::{Row, types::Type};

use super::{
    Address, columns, first_connection,
    leases::NOBODY,
    pool::{Param, Pool, unless_silent},
    queue::QUEUED,
    restore, schema,
};
use crate::{
    Cause, Copied, Error, Existing,
    copy::{ColumnType, Piece, PieceBuilder, Table, blob, scope_of, source_failed},
};

/// Selects the table's [columns](Table::columns).
fn select(table: Table) -> &'static str {
    match table {
        Table::Tasks => {
            "SELECT id, state, updated, seq, (holder IS NOT NULL)::int::bigint, agent, tenant, caller, name, context
             FROM a2ax.tasks"
        }
        Table::Entries => "SELECT task, last, skippable::int::bigint, body FROM a2ax.entries",
        Table::IdempotencyKeys => {
            "SELECT coalesce(id, 0), at, digest, substr(task, 17)
             FROM a2ax.repeats LEFT JOIN a2ax.tasks ON scope || name = task"
        }
        Table::Webhooks => "SELECT id, task, cursor, failures, due, name, version, config FROM a2ax.webhooks",
        Table::Audit => "SELECT seq, json FROM a2ax.audit",
        Table::Conversations => {
            "SELECT updated, agent, tenant, caller, context, coalesce(state, '') FROM a2ax.conversations"
        }
        Table::Queue => {
            "SELECT position, task, line, priority, due, bytes, since, behind::int::bigint, agent,
                 coalesce(conversation, ''), ticket FROM a2ax.queue"
        }
    }
}

/// Inserts many rows, given an array for each of the table's [columns](Table::columns). Tasks and
/// conversations take one more, of their scopes' hashes. A leased task becomes an abandoned one.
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
        Table::IdempotencyKeys => "INSERT INTO a2ax.repeats (at, digest, task)
                           SELECT at, digest, coalesce((SELECT scope FROM a2ax.tasks WHERE id = given.task),
                               a2ax.unknown_scope()) || given.name
                           FROM unnest($1, $2, $3, $4) AS given (task, at, digest, name)"
            .into(),
        Table::Webhooks => "INSERT INTO a2ax.webhooks (id, task, cursor, failures, due, name, version, config)
                            SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8)"
            .into(),
        Table::Audit => "INSERT INTO a2ax.audit (seq, json) SELECT * FROM unnest($1, $2)".into(),
        Table::Conversations => "INSERT INTO a2ax.conversations (updated, key, agent, tenant, caller, context, state)
            SELECT updated, sha256(scope || context), agent, tenant, caller, context, nullif(state, '')
            FROM unnest($1, $2, $3, $4, $5, $6, $7) AS given (updated, agent, tenant, caller, context, state, scope)"
            .into(),
        Table::Queue => format!(
            "WITH copied AS (
                 INSERT INTO a2ax.queue
                     (position, task, line, priority, due, bytes, since, behind, agent, conversation, ticket)
                 SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
                     unnest($8) <> 0, unnest($9), nullif(unnest($10), ''), unnest($11)
                 RETURNING task, since
             )
             UPDATE a2ax.tasks SET placed = true, holder = CASE WHEN since IS NULL THEN holder ELSE {QUEUED} END
             FROM copied WHERE id = task"
        ),
    }
}

/// A store without tasks may still have the idempotency keys, counts and figures of those that were purged.
const BEGIN: &str = "BEGIN; SET LOCAL statement_timeout = 0; SELECT a2ax.durably();
                     LOCK a2ax.tasks, a2ax.audit IN EXCLUSIVE MODE; DELETE FROM a2ax.repeats; DELETE FROM a2ax.counts;
                     DELETE FROM a2ax.figures; DELETE FROM a2ax.figure_totals";
/// Builds the counts, and moves the sequences past the copied ids.
const COMMIT: &str = "
    INSERT INTO a2ax.counts SELECT scope, state, 0, count(*) FROM a2ax.tasks GROUP BY scope, state;
    SELECT setval(pg_get_serial_sequence('a2ax.tasks', 'id'), max(id)) FROM a2ax.tasks;
    SELECT setval(pg_get_serial_sequence('a2ax.webhooks', 'id'), max(id)) FROM a2ax.webhooks;
    SELECT setval(pg_get_serial_sequence('a2ax.audit', 'seq'), max(seq)) FROM a2ax.audit;
    SELECT setval(pg_get_serial_sequence('a2ax.queue', 'position'), max(position)) FROM a2ax.queue;
    ANALYZE a2ax.tasks, a2ax.entries, a2ax.repeats, a2ax.webhooks, a2ax.counts;
    COMMIT";

/// Sends the whole store, or stops early if the writer has gone.
pub(crate) async fn read(address: &Address, pieces: Sender<Piece>) -> Result<(), Error> {
    unless_silent(address, read_tables(address, pieces)).await?
}

async fn read_tables(address: &Address, pieces: Sender<Piece>) -> Result<(), Error> {
    let db = first_connection(address, &Pool::new(address, 1)?).await?;
    if !schema::is_current(&db).await.map_err(|error| address.cannot_use(Cause::new(error)))? {
        let cause = Cause::new("there is no store there, or an older one; serving from it brings it up to date");
        return Err(address.cannot_use(cause));
    }
    db.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0").await?;
    // A failure to send is the writer's to report.
    pieces.send(Piece::Start).await.ok();
    for table in Table::ALL {
        let mut rows = pin!(db.query_typed_raw(select(table), Vec::<(i64, Type)>::new()).await?);
        let mut builder = PieceBuilder::new(table);
        while let Some(row) = rows.try_next().await? {
            if let Some(piece) = builder.add(values(table, &row)?)
                && pieces.send(piece).await.is_err()
            {
                return Ok(());
            }
        }
        pieces.send(builder.take()).await.ok();
    }
    db.batch_execute("COMMIT").await?;
    pieces.send(Piece::End).await.ok();
    Ok(())
}

fn values(table: Table, row: &Row) -> Result<Vec<Value>, tokio_postgres::Error> {
    let values = table.columns().iter().enumerate().map(|(index, (_, column_type))| match column_type {
        ColumnType::Integer => row.try_get::<_, Option<i64>>(index).map(Value::from),
        ColumnType::Bytes => row.try_get(index).map(Value::Blob),
    });
    values.collect()
}

/// Writes all the pieces in one transaction.
pub(crate) async fn write(address: &Address, pieces: Receiver<Piece>, existing: Existing) -> Result<Copied, Error> {
    unless_silent(address, write_tables(address, pieces, existing)).await?
}

async fn write_tables(address: &Address, mut pieces: Receiver<Piece>, existing: Existing) -> Result<Copied, Error> {
    let db = first_connection(address, &Pool::new(address, 1)?).await?;
    // Checked before the migration and the lock too, so that naming a store by mistake does nothing to it.
    match existing {
        Existing::Keep => restore::must_be_empty(&db, address).await?,
        Existing::Replace => restore::must_be_unused(&db, address).await?,
    }
    schema::migrate(&db).await.map_err(|error| address.cannot_use(Cause::new(error)))?;
    db.batch_execute(BEGIN).await?;
    if existing == Existing::Replace {
        db.batch_execute(restore::DISCARD_ALL).await?;
    }
    restore::must_be_empty(&db, address).await?;

    let mut copied = Copied::default();
    while let Piece::Rows(table, rows) = pieces.recv().await.ok_or_else(source_failed)? {
        let arrays = arrays(table, &rows);
        let params: Vec<_> = arrays.iter().map(|array| array.typed()).collect();
        db.query_typed(&insert(table), &params).await?;
        copied.count(table, rows.len());
    }
    db.batch_execute(COMMIT).await?;
    Ok(copied)
}

/// Turns rows into the arrays that [`insert`] takes.
fn arrays(table: Table, rows: &[Vec<Value>]) -> Vec<Box<dyn Param + Send + '_>> {
    let integer = |value: &Value| if let Value::Integer(number) = value { Some(*number) } else { None };
    let mut arrays: Vec<Box<dyn Param + Send>> = Vec::new();
    for (index, (_, column_type)) in table.columns().iter().enumerate() {
        let values = rows.iter().map(|row| &row[index]);
        arrays.push(match column_type {
            ColumnType::Integer => Box::new(Vec::from_iter(values.map(integer))),
            ColumnType::Bytes => Box::new(Vec::from_iter(values.map(blob))),
        });
    }
    if matches!(table, Table::Tasks | Table::Conversations) {
        arrays.push(Box::new(Vec::from_iter(rows.iter().map(|row| columns::scope_hash(scope_of(table, row))))));
    }
    arrays
}
