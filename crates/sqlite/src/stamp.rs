//! Ties a write-ahead log (WAL) to its file.
//!
//! SQLite replays whichever log it finds beside a file, so a backup that is copied over a crashed
//! database gets that database's log, and is corrupted. To tell, a file has a random stamp, which the
//! first commit after each checkpoint replaces. The log so holds both the old stamp and the new one,
//! and only the file that it continues has either.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use crate::{
    open::{BUSY_TIMEOUT, Cause},
    wal::{Frames, beside, number_at},
};

/// Ends the stamp's row, and so its page. Stored JSON cannot imitate it, since it is not UTF-8.
const MARKER: &[u8; 16] = b"\0a2ax wal stamp\xff";
/// The `previous` stamp of a migration, whose log may continue a file without a stamp.
const NO_STAMP: Stamp = [0; 16];
/// Where page 1 has the schema's version.
const SCHEMA_VERSION_OFFSET: usize = 40;
/// Where the header has a 2 if the file is in WAL mode.
const WRITE_VERSION_OFFSET: usize = 18;

type Stamp = [u8; 16];

/// Begins a transaction that writes. Every write must be in one, or a crash may leave a log without a stamp.
///
/// # Errors
///
/// Fails if the database is locked for too long, or cannot be read.
pub fn begin_write(db: &mut Connection) -> rusqlite::Result<WriteTransaction<'_>> {
    // NOOP only reports on the log.
    let (frames, checkpointed): (i64, i64) =
        db.prepare_cached("PRAGMA wal_checkpoint(NOOP)")?.query_row([], |row| Ok((row.get(1)?, row.get(2)?)))?;
    let stamp_is_due = frames <= 0 || checkpointed > 0;
    let changes_before = db.total_changes();
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    Ok(WriteTransaction { transaction, stamp_is_due, changes_before })
}

/// A transaction from [`begin_write`]. It is rolled back unless it is committed.
pub struct WriteTransaction<'db> {
    transaction: Transaction<'db>,
    stamp_is_due: bool,
    changes_before: u64,
}

impl WriteTransaction<'_> {
    /// Commits, with a new stamp if this is the first write since a checkpoint.
    ///
    /// # Errors
    ///
    /// Fails if the commit does. Nothing was written then.
    pub fn commit(self) -> rusqlite::Result<()> {
        if self.stamp_is_due && self.transaction.total_changes() != self.changes_before {
            let version = schema_version(&self.transaction)?.to_be_bytes();
            let sql = "UPDATE wal_stamp SET schema_version = ?, previous = latest, latest = randomblob(16)";
            self.transaction.execute(sql, [version])?;
        }
        self.transaction.commit()
    }
}

impl std::ops::Deref for WriteTransaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.transaction
    }
}

/// Gives the file a stamp that continues no other, making its table if need be.
pub(crate) fn reset(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(
        "CREATE TABLE IF NOT EXISTS wal_stamp (schema_version BLOB, previous BLOB, latest BLOB, marker BLOB) STRICT;
         DELETE FROM wal_stamp",
    )?;
    db.execute("INSERT INTO wal_stamp VALUES (zeroblob(4), ?, randomblob(16), ?)", (NO_STAMP, MARKER))?;
    Ok(())
}

pub(crate) fn exists(db: &Connection) -> rusqlite::Result<bool> {
    db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'wal_stamp'")?.exists([])
}

fn schema_version(db: &Connection) -> rusqlite::Result<u32> {
    db.pragma_query_value(None, "schema_version", |row| row.get(0))
}

/// Fails if the file at this canonical path has a log that is not its own. Neither is changed.
pub(crate) fn check_log(path: &Path) -> Result<(), Cause> {
    let log = beside(path, "-wal");
    // SQLite discards the log of an empty file.
    if path.metadata()?.len() == 0 || Frames::open(&log)?.is_none() {
        return Ok(());
    }
    let file = Identity::of(path);
    let is_foreign = match judge(&log, file)? {
        Verdict::Own => false,
        // Another process may have been checkpointing, so it takes a second look at a file that has not changed.
        Verdict::Foreign => judge(&log, file)? == Verdict::Foreign && Identity::of(path) == file,
        Verdict::Unknown => !is_in_wal_mode(path)? || is_damaged_with_its_log(path)?,
    };
    if is_foreign {
        let log = log.display();
        return Err(format!(
            "its write-ahead log belongs to another file, as when a backup is copied over one that crashed; \
             delete {log} to use this file as it is, or put the other file back"
        )
        .into());
    }
    Ok(())
}

/// What a file is without its log.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Identity {
    stamp: Option<Stamp>,
    /// Tells the file from a copy by `VACUUM INTO` or `.backup`, which has the same stamp.
    schema_version: u32,
}

impl Identity {
    /// `None` if the file cannot be read alone, as after a crash during a checkpoint.
    fn of(path: &Path) -> Option<Self> {
        // Read through SQLite, because closing a handle of our own would drop its locks in this process.
        let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let db = Connection::open_with_flags(format!("file:{encoded}?immutable=1"), flags).ok()?;
        let mut stamp = None;
        if exists(&db).ok()? {
            stamp = Some(db.query_row("SELECT latest FROM wal_stamp", [], |row| row.get(0)).ok()?);
        }
        Some(Self { stamp, schema_version: schema_version(&db).ok()? })
    }
}

#[derive(PartialEq, Eq)]
enum Verdict {
    Own,
    Foreign,
    /// The stamps do not say. An older a2ax or another program wrote the log, or it holds a migration.
    Unknown,
}

fn judge(log: &Path, file: Option<Identity>) -> io::Result<Verdict> {
    let Some(mut frames) = Frames::open(log)? else { return Ok(Verdict::Own) };
    let Some(file) = file else { return Ok(Verdict::Unknown) };
    let mut is_empty = true;
    let mut is_stamped = false;
    let mut has_migration = false;
    let mut stamp_matches = false;
    let mut schema_matches = false;
    while let Some((number, page)) = frames.next()? {
        is_empty = false;
        if number == 1 {
            schema_matches |= number_at(page, SCHEMA_VERSION_OFFSET) == file.schema_version;
        } else if let Some(row) = StampRow::in_page(page) {
            is_stamped = true;
            has_migration |= row.previous == NO_STAMP;
            stamp_matches |= file.stamp == Some(row.previous) || file.stamp == Some(row.latest);
            schema_matches |= row.schema_version == file.schema_version;
        }
        if stamp_matches && schema_matches {
            return Ok(Verdict::Own);
        }
    }
    Ok(if is_empty {
        Verdict::Own
    } else if is_stamped && !has_migration {
        Verdict::Foreign
    } else {
        Verdict::Unknown
    })
}

struct StampRow {
    schema_version: u32,
    previous: Stamp,
    latest: Stamp,
}

impl StampRow {
    /// The only row of a table is at the end of its page, and ends with its blobs in their order.
    fn in_page(page: &[u8]) -> Option<Self> {
        let (rest, latest) = page.strip_suffix(MARKER)?.split_last_chunk()?;
        let (rest, previous) = rest.split_last_chunk()?;
        Some(Self { schema_version: u32::from_be_bytes(*rest.last_chunk()?), previous: *previous, latest: *latest })
    }
}

/// A file has a log only after its header says so, and that of a backup does not.
fn is_in_wal_mode(path: &Path) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut header = [0; WRITE_VERSION_OFFSET + 1];
    let read = file.read_exact(&mut header);
    let is_in_wal_mode = header[WRITE_VERSION_OFFSET] == 2;
    if is_in_wal_mode && cfg!(unix) {
        // SQLite may have the file open in this process, and closing any handle would drop its locks. This
        // takes a log without a stamp, so it happens about once in a file's life.
        std::mem::forget(file);
    }
    read.map(|()| is_in_wal_mode)
}

/// Reads every page. A connection that only reads never moves the log into the file.
fn is_damaged_with_its_log(path: &Path) -> rusqlite::Result<bool> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    match db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)) {
        Ok(finding) => Ok(finding != "ok"),
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => Ok(true),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::PathBuf};

    use tempfile::{TempDir, tempdir};

    use super::*;
    use crate::{Schema, empty_log};

    const NOTES: Schema = Schema { application_id: 7, migrations: &["CREATE TABLE notes (text)"] };

    struct Live {
        db: Connection,
        path: PathBuf,
        folder: TempDir,
    }

    impl Live {
        fn new() -> Self {
            let folder = tempdir().unwrap();
            let path = folder.path().join("what? 100%.db");
            let db = NOTES.open(&path).unwrap();
            db.execute_batch("PRAGMA synchronous = OFF").unwrap();
            Self { db, path, folder }
        }

        fn add(&mut self, notes: usize) {
            for _ in 0..notes {
                let transaction = begin_write(&mut self.db).unwrap();
                transaction.execute("INSERT INTO notes VALUES (randomblob(3000))", []).unwrap();
                transaction.commit().unwrap();
            }
        }

        /// Opens a file of these bytes beside the log as a crash would leave it, and counts its notes.
        fn crash_beside(&self, file: &[u8]) -> Result<usize, String> {
            let folder = tempdir().unwrap();
            let path = folder.path().join("what? 100%.db");
            fs::write(&path, file).unwrap();
            fs::copy(beside(&self.path, "-wal"), beside(&path, "-wal")).unwrap();
            match NOTES.open(&path) {
                Ok(db) => Ok(db.query_row("SELECT count(*) FROM notes", [], |row| row.get(0)).unwrap()),
                Err(error) => {
                    assert!(fs::read(&path).unwrap() == file && beside(&path, "-wal").exists(), "it changed the files");
                    Err(error.to_string())
                }
            }
        }

        fn file(&self) -> Vec<u8> {
            fs::read(&self.path).unwrap()
        }

        #[track_caller]
        fn assert_refuses(&self, file: &[u8]) {
            let error = self.crash_beside(file).unwrap_err();
            assert!(error.contains("belongs to another file") && error.contains(".db-wal"), "{error}");
        }
    }

    #[test]
    fn a_files_own_log_is_replayed_wherever_the_crash_falls() {
        let mut live = Live::new();
        live.db.execute_batch("PRAGMA wal_autocheckpoint = 10").unwrap();
        for notes in 1..=20 {
            let before = live.file();
            live.add(1);
            let after = live.file();
            let first_page_only = [&after[..4096], &before[4096..]].concat();
            for file in [before, first_page_only, after] {
                assert_eq!(live.crash_beside(&file), Ok(notes));
            }
        }
    }

    #[test]
    fn a_log_is_not_replayed_onto_another_file_or_an_older_copy() {
        let mut live = Live::new();
        live.add(3);
        live.assert_refuses(&Live::new().file());

        empty_log(&live.db).unwrap();
        let older = live.file();
        live.add(3);
        live.db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").unwrap();
        live.add(3);
        live.assert_refuses(&older);
    }

    #[test]
    fn a_log_is_not_replayed_onto_a_vacuumed_copy_with_the_same_stamp() {
        let mut live = Live::new();
        live.add(3);
        let copy = live.folder.path().join("copy.db");
        live.db.execute("VACUUM INTO ?", [copy.to_str().unwrap()]).unwrap();
        live.add(3);
        live.assert_refuses(&fs::read(copy).unwrap());
    }

    #[test]
    fn a_log_without_a_stamp_is_replayed_only_if_the_result_is_sound() {
        let mut live = Live::new();
        let older = live.file();
        live.add(20);
        empty_log(&live.db).unwrap();
        live.db.execute("INSERT INTO notes VALUES (randomblob(3000))", []).unwrap();
        assert_eq!(live.crash_beside(&live.file()), Ok(21));
        live.assert_refuses(&older);
    }

    #[test]
    fn a_log_without_a_stamp_is_not_replayed_onto_a_backup_even_if_it_has_every_page() {
        let live = Live::new();
        let backup = live.folder.path().join("backup.db");
        crate::copy_file(&live.db, &backup).unwrap();
        crate::seal(&backup).unwrap();
        live.db.execute_batch("DROP TABLE wal_stamp; INSERT INTO notes VALUES ('newer'); VACUUM").unwrap();
        live.assert_refuses(&fs::read(backup).unwrap());
    }
}
