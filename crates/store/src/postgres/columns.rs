//! Converts keys, names and numbers to and from the database's columns.

use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};
use tokio_postgres::Row;

use crate::{Error, Scope, TaskKey};

/// The length of a scope's hash.
pub(super) const SCOPE_BYTES: usize = 16;

/// Stands for a scope in indexes, because an index cannot hold names of unbounded length. The hash
/// is stored, so it must never change.
pub(super) fn scope_hash(names: [&[u8]; 3]) -> Vec<u8> {
    let mut hash = Context::new(&SHA256);
    for name in names {
        hash.update(&(name.len() as u64).to_be_bytes());
        hash.update(name);
    }
    hash.finish().as_ref()[..SCOPE_BYTES].to_vec()
}

/// The value of the column `scope`.
pub(super) fn scope_key(Scope { agent, tenant, caller }: &Scope) -> Vec<u8> {
    scope_hash([agent, tenant, caller].map(|name| name.as_bytes()))
}

/// `scope || name`, by which a task is found.
pub(super) fn task_key(task: &TaskKey) -> Vec<u8> {
    let mut key = scope_key(&task.scope);
    key.extend(task.id.as_bytes());
    key
}

/// The name in a `bytea` column.
pub(super) fn text(row: &Row, column: &str) -> Result<Arc<str>, Error> {
    Ok(String::from_utf8_lossy(row.try_get(column)?).into())
}

/// The key in a row that has a task's agent, tenant, caller and name.
pub(super) fn task_in(row: &Row) -> Result<TaskKey, Error> {
    Ok(Scope::new(text(row, "agent")?, text(row, "tenant")?, text(row, "caller")?).task(text(row, "name")?))
}

/// The number in a `bigint` column that is never negative.
pub(super) fn unsigned(row: &Row, column: &str) -> Result<u64, Error> {
    Ok(row.try_get::<_, i64>(column)?.unsigned_abs())
}

/// A number as a `bigint`, or the greatest one if it does not fit.
pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// A positive number that no other replica will pick.
pub(super) fn random_id() -> i64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    signed((high ^ low) >> 1).max(1)
}

pub(super) fn size(row: &Row, name: &str) -> Result<usize, Error> {
    Ok(unsigned(row, name)?.try_into().unwrap_or(usize::MAX))
}
