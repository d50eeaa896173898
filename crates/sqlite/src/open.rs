//! Opening and migrating a SQLite file, for any schema.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::stamp;

pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long emptying the log waits for its readers. Every write waits meanwhile.
const READERS_TIMEOUT: Duration = Duration::from_millis(200);

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A file that cannot be used. It was left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[error("cannot open {}: {cause}", path.display())]
pub struct OpenError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    #[source]
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
#[error("it is a database of something else; choose another file")]
struct OtherKind;

impl OpenError {
    /// Whether the file holds something else, rather than this schema in a state that cannot be used.
    pub fn holds_something_else(&self) -> bool {
        let code = self.cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        self.cause.is::<OtherKind>() || code == Some(ErrorCode::NotADatabase)
    }
}

/// A kind of database file, and the migrations that bring one up to date.
///
/// # Examples
///
/// ```
/// use a2ax_sqlite::Schema;
///
/// const NOTES: Schema = Schema { application_id: 7, migrations: &["CREATE TABLE notes (text)"] };
///
/// let folder = tempfile::tempdir()?;
/// let mut db = NOTES.open(&folder.path().join("notes.db"))?;
/// let transaction = a2ax_sqlite::begin_write(&mut db)?;
/// assert_eq!(transaction.execute("INSERT INTO notes VALUES ('hello')", [])?, 1);
/// transaction.commit()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Schema {
    /// Marks the file as holding this schema and no other.
    pub application_id: i32,
    /// The SQL that leads from each version to the next. Released ones never change.
    pub migrations: &'static [&'static str],
}

impl Schema {
    /// Opens the file, private to its owner, in WAL mode with full syncs, and brings it up to date.
    /// Several processes may do so at once. What is deleted from it is overwritten with zeros.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be opened, holds something else, has a newer schema, or has the
    /// write-ahead log of another file. The file is then left as it was.
    pub fn open(&self, path: &Path) -> Result<Connection, OpenError> {
        // An existing file is not opened here, because closing any handle to it would drop the locks
        // that SQLite holds on it in this process.
        if !path.exists() {
            failing_at(path, || Ok(create_private(path).map(drop)?))?;
        }
        let (mut db, version) = self.open_as_it_is(path)?;
        failing_at(path, || {
            enter_wal_mode(&db)?;
            db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864")?;
            if version < self.migrations.len() || !stamp::exists(&db)? {
                // This clears each page that a migration reuses, but does not write every index that it drops.
                db.pragma_update(None, "secure_delete", "FAST")?;
                self.migrate(&mut db)?;
            }
            db.pragma_update(None, "secure_delete", "ON")?;
            Ok(db)
        })
    }

    /// Opens an existing file without migrating it, and says how many of the migrations it has had.
    ///
    /// # Errors
    ///
    /// As [`Schema::open`].
    pub fn open_as_it_is(&self, path: &Path) -> Result<(Connection, usize), OpenError> {
        failing_at(path, || {
            // An absolute path cannot be taken for a URI or for `:memory:`.
            let path = fs::canonicalize(path)?;
            stamp::check_log(&path)?;
            let db = Connection::open(path)?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            let version = self.version(&db)?;
            Ok((db, version))
        })
    }

    fn migrate(&self, db: &mut Connection) -> Result<(), Cause> {
        let upgrade = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Read again under the write lock, since another process may have migrated meanwhile.
        let version = self.version(&upgrade)?;
        if version == self.migrations.len() && stamp::exists(&upgrade)? {
            return Ok(());
        }
        for migration in &self.migrations[version..] {
            upgrade.execute_batch(migration)?;
        }
        stamp::reset(&upgrade)?;
        upgrade.pragma_update(None, "application_id", self.application_id)?;
        upgrade.pragma_update(None, "user_version", self.migrations.len())?;
        upgrade.commit()?;
        // This puts the stamp into the file itself. If it fails, a later checkpoint does.
        empty_log(db).ok();
        Ok(())
    }

    /// How many of the migrations the file has had.
    fn version(&self, db: &Connection) -> Result<usize, Cause> {
        let (id, version, is_empty): (i32, usize, bool) = db.query_row(
            "SELECT application_id, user_version, NOT EXISTS (SELECT 1 FROM sqlite_schema)
             FROM pragma_application_id, pragma_user_version",
            [],
            |row| row.try_into(),
        )?;
        let known = self.migrations.len();
        match version {
            0 if is_empty => Ok(0),
            _ if id != self.application_id => Err(OtherKind.into()),
            _ if version > known => {
                Err(format!("its schema is version {version} and this a2ax knows up to {known}; upgrade a2ax").into())
            }
            _ => Ok(version),
        }
    }
}

/// Moves the write-ahead log into the file, and cuts it to nothing. False if a reader still needs it.
///
/// # Errors
///
/// Fails if the file cannot be written.
pub fn empty_log(db: &Connection) -> rusqlite::Result<bool> {
    db.busy_timeout(READERS_TIMEOUT)?;
    let was_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    db.busy_timeout(BUSY_TIMEOUT)?;
    Ok(!was_busy?)
}

/// Runs `work`, and names the file in its error.
pub(crate) fn failing_at<T>(path: &Path, work: impl FnOnce() -> Result<T, Cause>) -> Result<T, OpenError> {
    work().map_err(|cause| OpenError { path: path.to_owned(), cause })
}

/// Retries by hand, because SQLite's busy timeout does not cover the lock that this change takes.
fn enter_wal_mode(db: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}

/// Opens a file for writing. It and its folders are made if need be, for their owner alone.
///
/// # Errors
///
/// Fails if the folders or the file cannot be made or opened.
pub fn create_private(path: &Path) -> io::Result<File> {
    let mut folders = fs::DirBuilder::new();
    let mut file = File::options();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        file.mode(0o600);
    }
    if let Some(parent) = path.parent() {
        folders.recursive(true).create(parent)?;
    }
    // Windows does not lock a file that is open for appending alone.
    file.create(true).read(true).append(true).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_openers_at_once_run_each_migration_once() {
        const STEPS: &[&str] =
            &["CREATE TABLE runs (step); INSERT INTO runs VALUES (1)", "INSERT INTO runs VALUES (2)"];
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shared.db");
        for known in [1, 2] {
            let schema = Schema { application_id: 7, migrations: &STEPS[..known] };
            std::thread::scope(|threads| {
                for _ in 0..8 {
                    threads.spawn(|| drop(schema.open(&path).unwrap()));
                }
            });
            let runs = schema.open(&path).unwrap().query_row("SELECT count(*) FROM runs", [], |row| row.get(0));
            assert_eq!(runs, Ok(known));
        }
    }
}
