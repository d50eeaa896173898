//! Connections, and statements with a deadline.
//!
//! Nothing here outlives a statement, not even a prepared one, so a pooler may sit in between.

use std::{error::Error as _, pin::Pin, time::Duration};

use deadpool_postgres::{Manager, Object, PoolError, Runtime};
use futures_util::TryStreamExt;
use tokio::time::timeout;
use tokio_postgres::{
    Row, RowStream,
    error::{Severity, SqlState},
    types::{ToSql, Type},
};

use super::Address;
use crate::Error;

/// How long to wait for a connection, whether the pool is busy or the database is away.
pub(super) const CONNECT: Duration = Duration::from_secs(5);
/// How long the database may be silent during an ordinary statement.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const TRIES: usize = 4;

/// A statement's parameter.
pub(super) trait Param: Sync {
    fn typed(&self) -> (&(dyn ToSql + Sync), Type);
}

impl<T: Typed> Param for T {
    fn typed(&self) -> (&(dyn ToSql + Sync), Type) {
        (self, T::TYPE)
    }
}

/// A value whose SQL type follows from its Rust type.
trait Typed: ToSql + Sync + Sized {
    const TYPE: Type;
    const ARRAY: Type;
}

macro_rules! typed {
    ($($rust:ty = $one:ident $many:ident,)+) => {$(
        impl Typed for $rust {
            const TYPE: Type = Type::$one;
            const ARRAY: Type = Type::$many;
        }
    )+};
}
typed! { i64 = INT8 INT8_ARRAY, bool = BOOL BOOL_ARRAY, &[u8] = BYTEA BYTEA_ARRAY, Vec<u8> = BYTEA BYTEA_ARRAY, }
typed! { String = TEXT TEXT_ARRAY, }

impl<T: Typed> Typed for Option<T> {
    const TYPE: Type = T::TYPE;
    const ARRAY: Type = T::ARRAY;
}

impl<T: Typed> Typed for Vec<T> {
    const TYPE: Type = T::ARRAY;
    const ARRAY: Type = T::ARRAY;
}

/// A statement's parameters, in order.
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$(&$value as &dyn $crate::postgres::pool::Param),*] };
}
pub(super) use params;

/// How far a statement got.
#[derive(Debug)]
pub(super) enum Fault {
    /// It was never sent.
    Unsent(String),
    /// The database rolled it back.
    Refused(SqlState, String),
    /// It may have committed.
    Cut(String),
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            // Class 08 is how a pooler says that it lost the database.
            Some(said) if said.parsed_severity() == Some(Severity::Error) && !said.code().code().starts_with("08") => {
                Self::Refused(said.code().clone(), described(&error))
            }
            _ => Self::Cut(described(&error)),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(SqlState::DISK_FULL, _) => Self::Full,
            Fault::Unsent(why) | Fault::Refused(_, why) | Fault::Cut(why) => Self::Failed(why),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Fault::from(error).into()
    }
}

/// Leaves out the database's details, which may quote a caller's data.
pub(super) fn described(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

#[derive(Clone)]
pub(super) struct Pool {
    connections: deadpool_postgres::Pool,
    patience: Duration,
}

impl Pool {
    pub fn new(address: &Address, size: usize) -> Result<Self, Error> {
        let builder = deadpool_postgres::Pool::builder(Manager::new(address.config.clone(), address.tls.clone()));
        let connections = builder.max_size(size).runtime(Runtime::Tokio1).build();
        Ok(Self { connections: connections.map_err(|error| address.refused(error))?, patience: PATIENCE })
    }

    /// The same connections, with another deadline.
    pub fn waiting(&self, patience: Duration) -> Self {
        Self { connections: self.connections.clone(), patience }
    }

    pub async fn connection(&self) -> Result<Object, Fault> {
        match timeout(CONNECT.min(self.patience), self.connections.get()).await {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(PoolError::Backend(error))) => Err(Fault::Unsent(described(&error))),
            Ok(Err(error)) => Err(Fault::Unsent(error.to_string())),
            Err(_) => Err(Fault::Unsent("no connection to the database came in time".into())),
        }
    }

    /// Runs a statement, again if it only lost a race with another replica's.
    pub async fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>, Fault> {
        const RACES: [SqlState; 3] =
            [SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE, SqlState::UNIQUE_VIOLATION];
        let mut tries = 1;
        loop {
            let all = async {
                let (mut rows, mut all) = (self.stream(sql, params).await?, Vec::new());
                while let Some(row) = rows.next().await? {
                    all.push(row);
                }
                Ok(all)
            };
            match all.await {
                Err(Fault::Refused(code, _)) if RACES.contains(&code) && tries < TRIES => tries += 1,
                result => return result,
            }
        }
    }

    /// Runs a statement whose rows are too many or too big to hold at once.
    pub async fn stream(&self, sql: &str, params: &[&dyn Param]) -> Result<Rows, Fault> {
        let connection = self.connection().await?;
        let params: Vec<_> = params.iter().map(|param| param.typed()).collect();
        let started = within(self.patience, connection.query_typed_raw(sql, params)).await;
        match started {
            Ok(rows) => Ok(Rows { rows: Box::pin(rows), connection: Some(connection), patience: self.patience }),
            Err(fault) => {
                drop(Object::take(connection));
                Err(fault)
            }
        }
    }
}

pub(super) struct Rows {
    rows: Pin<Box<RowStream>>,
    connection: Option<Object>,
    patience: Duration,
}

impl Rows {
    /// `None` comes after the commit.
    pub async fn next(&mut self) -> Result<Option<Row>, Fault> {
        // The connection may be stuck, or lead to a server that is no longer the primary.
        within(self.patience, self.rows.try_next()).await.inspect_err(|_| self.hang_up())
    }

    /// Closes the connection, which would otherwise have to read the remaining rows.
    pub fn hang_up(&mut self) {
        drop(self.connection.take().map(Object::take));
    }
}

async fn within<T>(
    patience: Duration,
    step: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Fault> {
    Ok(timeout(patience, step).await.map_err(|_| Fault::Cut("the database did not answer in time".into()))??)
}
