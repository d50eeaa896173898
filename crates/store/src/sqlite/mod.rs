//! The store in one SQLite file.

#[cfg(feature = "postgres")]
pub(crate) mod copy;
mod push_queue;
mod task_index;
mod task_log;
mod writer;

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::Arc,
};

use a2ax_proto::{PushConfig, Timestamp, approval::AuditEntry};
use a2ax_sqlite::{OpenError, Schema, audit, create_private};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};
use tokio::sync::Semaphore;

use self::writer::Writer;
use crate::{
    Append, Appended, AuditLog, Batch, Delivery, DeliveryProgress, Error, IdempotencyKey, LogNotifier, LogNotifiers,
    Page, PausedPage, PausedQuery, Query, Scope, Seq, Snapshot, Store, StoreFuture, TaskKey, Webhook, rows,
};

const SCHEMA: Schema =
    Schema { application_id: i32::from_be_bytes(*b"a2aT"), migrations: &[include_str!("001_tasks.sql")] };
const READERS: usize = 4;

/// Keeps tasks in a file that one server at a time may use. What it acknowledges has been synced.
pub struct Sqlite {
    // Dropped in this order, so that the lock goes last.
    readers: Arc<Mutex<Vec<Connection>>>,
    turns: Arc<Semaphore>,
    writer: Writer,
    watchers: LogNotifiers,
    _lock: File,
}

impl Sqlite {
    /// Opens the file, making it and its folder if need be. The leases left in it are abandoned:
    /// whoever held them has let go of the file.
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        let path = path.into();
        blocking(move || Self::open_blocking(&path)).await
    }

    fn open_blocking(path: &Path) -> Result<Self, Error> {
        let cannot = |error: std::io::Error| Error::Open { path: path.to_owned(), reason: error.to_string() };
        let lock = lock(path)?;
        let db = SCHEMA.open(path)?;
        db.set_prepared_statement_cache_capacity(32);
        // Statement journals would otherwise go to temporary files.
        db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 4000")?;
        task_log::hand_over(&db)?;
        Ok(Self {
            readers: Arc::new(Mutex::new((0..READERS).map(|_| SCHEMA.open(path)).collect::<Result<_, _>>()?)),
            turns: Arc::new(Semaphore::new(READERS)),
            writer: Writer::start(db).map_err(cannot)?,
            watchers: LogNotifiers::default(),
            _lock: lock,
        })
    }

    /// Runs queries that all see the same commit.
    fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        Box::pin(async {
            let (turn, readers) = (self.turns.clone().acquire_owned().await, self.readers.clone());
            blocking(move || {
                let mut db = readers.lock().pop().ok_or_else(|| Error::Failed("it has no reader left".into()))?;
                let result = db.transaction().map_err(Error::from).and_then(|view| query(&view));
                readers.lock().push(db);
                drop(turn);
                result
            })
            .await
        })
    }

    fn write<S: Send + 'static, T: Send + 'static>(
        &self,
        state: S,
        run: fn(&Connection, &S) -> Result<T, Error>,
    ) -> StoreFuture<'static, T> {
        Box::pin(self.writer.write(state, run, |_, _| ()))
    }
}

/// Makes the file if need be, and keeps other servers from it.
fn lock(path: &Path) -> Result<File, Error> {
    let cannot = |error: std::io::Error| Error::Open { path: path.to_owned(), reason: error.to_string() };
    if !path.exists() {
        create_private(path).map_err(cannot)?;
    }
    // Beside the real file, so that a link to it leads to the same lock.
    let mut lock = path.canonicalize().map_err(cannot)?.into_os_string();
    lock.push("-lock");
    let lock = create_private(lock.as_ref()).map_err(cannot)?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Error::InUse(path.to_owned()),
        TryLockError::Error(error) => cannot(error),
    })?;
    Ok(lock)
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Failed(error.to_string()))?
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        Self::Open { path: error.path, reason: error.cause.to_string() }
    }
}

impl AuditLog for Sqlite {
    fn record(&self, entry: AuditEntry) -> StoreFuture<'_, ()> {
        self.write(entry, |db, entry| Ok(audit::record(db, entry)?))
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> StoreFuture<'_, Vec<AuditEntry>> {
        self.query(move |db| Ok(audit::newest(db, before, limit)?))
    }
}

impl Store for Sqlite {
    fn append(&self, append: Append) -> StoreFuture<'_, Appended> {
        // Encoded here so that the one writer has less to do.
        let rows = match rows::encode(&append.entries) {
            Ok(rows) => rows,
            Err(error) => return Box::pin(async { Err(error) }),
        };
        Box::pin(self.writer.write(
            (append, rows, self.watchers.clone()),
            |db, (append, rows, _)| task_log::append(db, append, rows),
            |(Append { task, entries, .. }, _, watchers), result| match result {
                Ok(Appended::Committed { seq, .. }) => {
                    watchers.committed(&task, *seq, Some(Batch { after: seq - entries.len() as Seq, entries }));
                }
                Ok(_) | Err(Error::TooManyWebhooks) => {}
                Err(error) => watchers.failed(&task, error),
            },
        ))
    }

    fn load<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Snapshot>> {
        let task = task.clone();
        self.query(move |db| task_log::head(db, &task)?.map(|head| task_log::fold(db, head.id, true)).transpose())
    }

    fn read<'a>(&'a self, task: &'a TaskKey, after: Seq) -> StoreFuture<'a, Option<Batch>> {
        let task = task.clone();
        self.query(move |db| task_log::read(db, &task, after))
    }

    fn watch(&self, task: &TaskKey) -> LogNotifier {
        self.watchers.watch(task)
    }

    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page> {
        let scope = scope.clone();
        self.query(move |db| task_log::list(db, &scope, &query))
    }

    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage> {
        self.query(move |db| task_log::paused(db, &query))
    }

    fn find_duplicate<'a>(&'a self, scope: &'a Scope, repeat: IdempotencyKey) -> StoreFuture<'a, Option<Arc<str>>> {
        let scope = scope.clone();
        self.query(move |db| task_log::find_duplicate(db, &scope, repeat))
    }

    fn abandoned(&self, limit: usize) -> StoreFuture<'_, Vec<(TaskKey, Seq)>> {
        self.query(move |db| task_log::abandoned(db, limit))
    }

    fn hand_over(&self) -> StoreFuture<'_, ()> {
        self.write((), |db, ()| task_log::hand_over(db))
    }

    fn purge(&self, tasks_before: Option<Timestamp>, repeats_before: Timestamp) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            while let Some(before) = tasks_before {
                let removed = self.write(before.as_microsecond(), |db, before| task_log::purge(db, *before)).await?;
                removed.iter().for_each(|task| self.watchers.failed(task, &Error::Gone));
                if removed.len() < task_log::PURGE_STEP {
                    break;
                }
            }
            for first_byte in u8::MIN..=u8::MAX {
                let slice = (first_byte, repeats_before.as_microsecond());
                self.write(slice, |db, (first_byte, before)| task_log::purge_repeats(db, *first_byte, *before)).await?;
            }
            Ok(())
        })
    }

    fn put_webhook<'a>(&'a self, task: &'a TaskKey, webhook: Webhook) -> StoreFuture<'a, bool> {
        self.write((task.clone(), webhook), |db, (task, webhook)| {
            let Some(head) = push_queue::visible(db, task)? else { return Ok(false) };
            push_queue::check_room(db, head.id, webhook)?;
            push_queue::put(db, head.id, head.seq, webhook).map(|()| true)
        })
    }

    fn delete_webhook<'a>(&'a self, task: &'a TaskKey, id: &'a str) -> StoreFuture<'a, bool> {
        self.write((task.clone(), id.to_owned()), |db, (task, id)| {
            Ok(push_queue::visible(db, task)?.map(|head| push_queue::delete(db, head.id, id)).transpose()?.is_some())
        })
    }

    fn webhooks<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Vec<PushConfig>>> {
        let task = task.clone();
        self.query(move |db| push_queue::visible(db, &task)?.map(|head| push_queue::list(db, head.id)).transpose())
    }

    fn claim_deliveries(&self, now: Timestamp, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        self.write((now, limit), |db, (now, limit)| push_queue::claim(db, *now, *limit))
    }

    fn advance<'a>(&'a self, delivery: &'a Delivery, progress: DeliveryProgress) -> StoreFuture<'a, bool> {
        self.write((delivery.clone(), progress), |db, (delivery, progress)| {
            push_queue::advance(db, delivery, *progress)
        })
    }
}
