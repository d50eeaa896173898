//! A pool of connections, and statements with a timeout.
//!
//! No session state outlives a statement, not even a prepared statement, so a pooler such as
//! PgBouncer may sit in between.

use std::{pin::Pin, time::Duration};

use deadpool_postgres::{Connect, Manager, ManagerConfig, Object, PoolError, Runtime};
use futures_util::{TryStreamExt, future::BoxFuture};
use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_postgres::{
    Client, Config, Row, RowStream,
    types::{ToSql, Type},
};

use super::{
    Address,
    error::{Redacted, Silence, StatementError},
};
use crate::{Cause, Error};

/// How long to wait for a connection, whether the pool is busy or the database is away, unless the URL says.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the database may be silent during an ordinary statement.
pub(super) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// How many times a statement is run while it keeps losing races.
const ATTEMPTS: usize = 4;

/// A statement's parameter. It carries its SQL type, so that the statement need not be prepared.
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

#[derive(Clone)]
pub(super) struct Pool {
    connections: deadpool_postgres::Pool,
    connect_timeout: Duration,
    timeout: Duration,
}

impl Pool {
    pub fn new(address: &Address, size: usize) -> Result<Self, Error> {
        let manager = Manager::from_connect(Config::new(), address.clone(), ManagerConfig::default());
        let built = deadpool_postgres::Pool::builder(manager).max_size(size).runtime(Runtime::Tokio1).build();
        let connections = built.map_err(|error| address.cannot_use(Cause::new(error)))?;
        // A little longer than the servers get, so that one's refusal is reported and not another's silence.
        let connect_timeout = address.connect_timeout().saturating_add(Duration::from_millis(100));
        Ok(Self { connections, connect_timeout, timeout: STATEMENT_TIMEOUT })
    }

    /// The same connections, with another timeout for statements.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    pub async fn connection(&self) -> Result<Object, StatementError> {
        let cause = match timeout(self.connect_timeout, self.connections.get()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(PoolError::Backend(error))) => Cause::new(Redacted(error)),
            Ok(Err(error)) => Cause::new(error),
            Err(_) => Cause::new(Silence::NoConnection),
        };
        Err(StatementError::NotSent(cause))
    }

    /// Runs a statement, and retries it if it only lost a race with another replica's.
    pub async fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>, StatementError> {
        let mut attempt = 1;
        loop {
            match self.query_once(sql, params).await {
                Err(error) if error.lost_a_race() && attempt < ATTEMPTS => attempt += 1,
                result => return result,
            }
        }
    }

    async fn query_once(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>, StatementError> {
        let mut rows = self.stream(sql, params).await?;
        let mut all = Vec::new();
        while let Some(row) = rows.next().await? {
            all.push(row);
        }
        Ok(all)
    }

    /// Runs a statement whose rows are too many or too big to hold at once.
    pub async fn stream(&self, sql: &str, params: &[&dyn Param]) -> Result<Rows, StatementError> {
        let connection = self.connection().await?;
        let params: Vec<_> = params.iter().map(|param| param.typed()).collect();
        let started = within(self.timeout, connection.query_typed_raw(sql, params)).await;
        match started {
            Ok(rows) => Ok(Rows { rows: Box::pin(rows), connection: Some(connection), timeout: self.timeout }),
            Err(error) => {
                discard(connection);
                Err(error)
            }
        }
    }
}

/// Does work that may rightly take long, such as a migration, for as long as the database answers beside it.
pub(super) async fn unless_silent<T>(address: &Address, work: impl Future<Output = T>) -> Result<T, Error> {
    let pool = Pool::new(address, 1)?;
    let silence = async {
        loop {
            sleep(CONNECT_TIMEOUT).await;
            // A refusal, as for too many connections, is an answer too.
            if let Err(error) = pool.query("SELECT", &[]).await
                && error.is_silence()
            {
                return address.cannot_use(error.into_cause());
            }
        }
    };
    tokio::select! {
        done = work => Ok(done),
        error = silence => Err(error),
    }
}

impl Connect for Address {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), tokio_postgres::Error>> {
        Box::pin(async {
            let (client, connection) = self.connect().await?;
            // If it breaks, its statements get the error.
            Ok((client, tokio::spawn(async { drop(connection.await) })))
        })
    }
}

/// The rows of a running statement, with the connection that they come over.
pub(super) struct Rows {
    rows: Pin<Box<RowStream>>,
    connection: Option<Object>,
    timeout: Duration,
}

impl Rows {
    /// The next row. `None` means that the statement has committed.
    pub async fn next(&mut self) -> Result<Option<Row>, StatementError> {
        let next = within(self.timeout, self.rows.try_next()).await;
        if next.is_err() {
            // The connection may be stuck, or lead to a server that is no longer the primary.
            self.close_connection();
        }
        next
    }

    /// Closes the connection. Its next user would otherwise have to wait for the remaining rows.
    pub fn close_connection(&mut self) {
        if let Some(connection) = self.connection.take() {
            discard(connection);
        }
    }
}

/// Closes a connection rather than return it to the pool.
fn discard(connection: Object) {
    drop(Object::take(connection));
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, StatementError> {
    match timeout(limit, step).await {
        Ok(result) => Ok(result?),
        Err(_) => Err(StatementError::Interrupted(Cause::new(Silence::NoAnswer))),
    }
}
