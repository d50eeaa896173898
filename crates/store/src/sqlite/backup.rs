//! Copies a SQLite store as a whole file, which is the same work whatever its schema's version.

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
};

use a2ax_sqlite::{beside, copy_file, seal};
use rusqlite::Connection;
use tempfile::TempDir;

use super::{SCHEMA, cannot_open, lock};
use crate::{Copied, Error, Existing};

/// A store's file while it is being written. It has a folder of its own, which is removed when this is dropped.
pub(crate) struct Draft(TempDir);

impl Draft {
    /// On the same file system as `target`, so that moving it there is atomic.
    pub fn beside(target: &Path) -> Result<Self, Error> {
        let failed = |error: io::Error| cannot_open(target, error);
        let absolute = path::absolute(target).map_err(failed)?;
        let folder = absolute.parent().unwrap_or(&absolute);
        fs::create_dir_all(folder).map_err(failed)?;
        TempDir::with_prefix_in(".a2ax-draft-", folder).map(Self).map_err(failed)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("copy.db")
    }

    /// Checks and syncs it, and says what it holds.
    pub fn seal(&self) -> Result<Copied, Error> {
        seal(&self.path())?;
        count(&open_store(&self.path())?.0)
    }

    pub fn move_to(self, target: &Path) -> Result<(), Error> {
        let failed = |error: io::Error| cannot_open(target, error);
        fs::rename(self.path(), target).map_err(failed)?;
        // A rename is durable only once its folder is synced.
        #[cfg(unix)]
        fs::File::open(self.0.path().join("..")).and_then(|folder| folder.sync_all()).map_err(failed)?;
        Ok(())
    }
}

pub(crate) fn must_be_new(file: &Path) -> Result<(), Error> {
    if file.symlink_metadata().is_ok() {
        return Err(cannot_open(file, "it exists, and a backup never overwrites a file; choose a new name"));
    }
    Ok(())
}

pub(crate) fn copy_as_it_is(from: &Path, to: &Path) -> Result<(), Error> {
    Ok(copy_file(&open_store(from)?.0, to)?)
}

/// Opens a store to read it in today's schema. An older one is read from a migrated copy, because an
/// older server may be using it. That copy is gone once the draft is dropped.
pub(super) fn open_current(path: &Path) -> Result<(Option<Draft>, Connection), Error> {
    let (db, version) = open_store(path)?;
    if version == SCHEMA.migrations.len() {
        return Ok((None, db));
    }
    let draft = Draft::beside(&env::temp_dir().join("a2ax"))?;
    copy_file(&db, &draft.path())?;
    let migrated = SCHEMA.open(&draft.path())?;
    Ok((Some(draft), migrated))
}

pub(crate) fn restore(backup: &Path, store: &Path, existing: Existing) -> Result<Copied, Error> {
    let (source, _) = open_store(backup)?;
    let _lock = lock(store)?;
    let holds_data = match SCHEMA.open_as_it_is(store) {
        Err(error) if error.holds_something_else() => return Err(error.into()),
        // A store that cannot be read may hold anything.
        opened => !opened.is_ok_and(|(db, _)| super::copy::is_empty(&db).unwrap_or(false)),
    };
    if holds_data && existing == Existing::Keep {
        return Err(Error::NotEmpty(store.display().to_string()));
    }
    // Replacing the real file keeps a symbolic link to it intact.
    let real = store.canonicalize().map_err(|error| cannot_open(store, error))?;
    let draft = Draft::beside(&real)?;
    copy_file(&source, &draft.path())?;
    drop(source);
    let copied = draft.seal()?;
    // The file comes first. After a crash in between, the old log is refused; the old file without its
    // log would look whole.
    draft.move_to(&real)?;
    for suffix in ["-wal", "-shm"] {
        let leftover = beside(&real, suffix);
        if leftover.exists() {
            fs::remove_file(&leftover).map_err(|error| cannot_open(&leftover, error))?;
        }
    }
    Ok(copied)
}

/// Opens a store that exists, without its lock and without migrating it.
fn open_store(path: &Path) -> Result<(Connection, usize), Error> {
    let no_store = || cannot_open(path, "there is no store there");
    if !path.exists() {
        return Err(no_store());
    }
    match SCHEMA.open_as_it_is(path)? {
        (_, 0) => Err(no_store()),
        opened => Ok(opened),
    }
}

fn count(db: &Connection) -> Result<Copied, Error> {
    let rows_in = |table: &str| db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
    Ok(Copied {
        tasks: rows_in("tasks")?,
        push_configs: rows_in("webhooks")?,
        requests: rows_in("repeats")?,
        audit_entries: rows_in("audit")?,
    })
}
