//! The backend that keeps everything in one SQLite file.

mod audit_log;
#[cfg(feature = "postgres")]
pub(crate) mod backup;
mod conversations;
#[cfg(feature = "postgres")]
pub(crate) mod copy;
mod counts;
mod figures;
mod gather;
mod leases;
mod push_queue;
mod queue;
mod reserve;
mod retention;
mod search_index;
mod search_scrub;
mod task_index;
mod task_log;
mod task_row;
mod writer;

use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use a2ax_sqlite::{OpenError, Schema, begin_write, beside, create_private, empty_log};
use parking_lot::Mutex;
use rusqlite::{Connection, ffi};
use tokio::sync::Semaphore;

use self::{
    reserve::Reserve,
    search_scrub::ScrubRest,
    writer::{Urgency, Writer},
};
use crate::{
    Cause, ChangeFeed, Changes, Error, StoreFuture, error::BoxError, load::FoldCache, notifier::LogNotifiers,
    store::Sealed,
};

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"a2aT"),
    migrations: &[
        include_str!("001_tasks.sql"),
        include_str!("002_history.sql"),
        include_str!("003_retention.sql"),
        include_str!("004_queue.sql"),
        include_str!("005_search.sql"),
        include_str!("006_writer_sums.sql"),
    ],
};
const READERS: usize = 4;
/// More than the store has, so that none is parsed twice.
const CACHED_STATEMENTS: usize = 128;

/// Keeps tasks in a file that one server at a time may use. What it acknowledges has been synced.
///
/// # Examples
///
/// ```
/// use a2ax_store::{Error, Sqlite};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("tasks.db");
/// let store = Sqlite::open(&path).await?;
///
/// // The file is locked until the store is dropped.
/// assert!(matches!(Sqlite::open(&path).await, Err(Error::InUse(_))));
/// # Ok(())
/// # }
/// ```
pub struct Sqlite {
    // Fields are dropped in this order, so the file's lock outlasts its connections.
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    /// Has a permit for each idle reader.
    reader_permits: Arc<Semaphore>,
    writer: Writer,
    notifiers: LogNotifiers,
    folds: FoldCache,
    scrub_rest: ScrubRest,
    _lock: File,
}

impl Sqlite {
    /// Opens the file, making it and its folder if need be. Any leases in it count as abandoned,
    /// since their holder no longer has the file's lock.
    ///
    /// # Errors
    ///
    /// [`Error::InUse`] if another server has the file open. [`Error::Open`] if it cannot be opened,
    /// holds something else, was written by a newer a2ax, or has the write-ahead log of another file.
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        let path = path.into();
        blocking(move || Self::open_blocking(&path)).await
    }

    /// The names of the agents that have tasks or audit entries in an existing file. It does not migrate the file.
    ///
    /// # Errors
    ///
    /// [`Error::Open`] if the file cannot be read as a store.
    pub async fn agents_in(path: impl Into<PathBuf>) -> Result<Vec<String>, Error> {
        let path = path.into();
        blocking(move || {
            let (db, version) = SCHEMA.open_as_it_is(&path)?;
            if version == 0 {
                return Ok(Vec::new());
            }
            let mut select = db.prepare("SELECT agent FROM scopes UNION SELECT json ->> 'agent' FROM audit")?;
            Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
        .await
    }

    fn open_blocking(path: &Path) -> Result<Self, Error> {
        let lock = lock(path)?;
        let real = path.canonicalize().map_err(|error| cannot_open(path, error))?;
        // Even opening writes, and the disk may be full.
        Reserve::release_at(&real);
        let mut db = SCHEMA.open(path)?;
        db.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // Statement journals would otherwise go to temporary files.
        db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 4000")?;
        // A crash may have left a log that takes all the room. If this fails, later writes try again.
        empty_log(&db).ok();
        let transaction = begin_write(&mut db)?;
        leases::hand_over(&transaction)?;
        transaction.commit()?;
        let reserve = Reserve::open(&real, &db).map_err(|error| cannot_open(path, error))?;
        let mut readers = Vec::new();
        for _ in 0..READERS {
            let reader = SCHEMA.open(path)?;
            reader.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
            readers.push(reader);
        }
        Ok(Self {
            idle_readers: Arc::new(Mutex::new(readers)),
            reader_permits: Arc::new(Semaphore::new(READERS)),
            writer: Writer::start(db, reserve).map_err(|error| cannot_open(path, error))?,
            notifiers: LogNotifiers::default(),
            folds: FoldCache::default(),
            scrub_rest: ScrubRest::default(),
            _lock: lock,
        })
    }

    /// Runs queries on a reader, in one transaction, so that they all see the same commit.
    fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        Box::pin(async {
            let permit = self.reader_permits.clone().acquire_owned().await;
            let readers = self.idle_readers.clone();
            blocking(move || {
                let mut db = readers.lock().pop().ok_or_else(|| Error::failed("it has no reader left"))?;
                let result = db.transaction().map_err(Error::from).and_then(|view| query(&view));
                readers.lock().push(db);
                drop(permit);
                result
            })
            .await
        })
    }

    /// Runs `run` with `arguments` in the writer's next group commit, even on a full disk. It is for
    /// small writes that let work end. One that brings new data goes to the writer as [`Urgency::Ordinary`].
    fn write<A: Send + 'static, T: Send + 'static>(
        &self,
        arguments: A,
        run: fn(&Connection, &A) -> Result<T, Error>,
    ) -> StoreFuture<'static, T> {
        Box::pin(self.writer.write(Urgency::Essential, arguments, run))
    }
}

impl Sealed for Sqlite {}

impl ChangeFeed for Sqlite {
    fn changes(&self) -> &Changes {
        &self.notifiers.changes
    }
}

/// Makes the file if need be, and locks other servers out of it.
fn lock(path: &Path) -> Result<File, Error> {
    let io_error = |error: io::Error| cannot_open(path, error);
    if !path.exists() {
        create_private(path).map_err(io_error)?;
    }
    // The lock is beside the real file, so that a symbolic link to it leads to the same lock.
    let lock = create_private(&beside(&path.canonicalize().map_err(io_error)?, "-lock")).map_err(io_error)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(Error::InUse(path.to_owned())),
        Err(TryLockError::Error(error)) => Err(io_error(error)),
    }
}

/// Runs `work` on a thread where it may block.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::failed)?
}

fn cannot_open(path: &Path, cause: impl Into<BoxError>) -> Error {
    Error::Open { path: path.to_owned(), cause: Cause::new(cause) }
}

impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        cannot_open(&error.path, error.cause)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|error| error.extended_code.get()) {
            // SQLite reports a quota, a limit on file sizes and a log's index that cannot grow as I/O errors.
            Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_SHMSIZE) => Self::Full,
            // Trying the same write again would never work, so its run must fail as it does on a full disk.
            Some(ffi::SQLITE_TOOBIG) => Self::Full,
            _ => Self::failed(error),
        }
    }
}
