//! Disk space that a store sets aside in a file of its own, so that it can recover when the disk is full.
//!
//! Deleting is a write, so it needs room in the write-ahead log. The log can start over only after a
//! checkpoint, which needs room for every page that the log adds to the database. So the database grows
//! only while the reserve has room for that growth and a margin, and the reserve is given up for a checkpoint.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use a2ax_sqlite::{beside, create_private};
use rusqlite::Connection;

use super::writer::Urgency;
use crate::Error;

/// What is left for the log, and for ending tasks, once the database can grow no more.
const MARGIN: u64 = 4 << 20;
/// The reserve grows by at least this much, so that most commits need not touch it.
const STEP: u64 = 256 << 10;
/// It shrinks again when it is this much larger than it need be, as after a very large write.
const MAX_SURPLUS: u64 = 32 << 20;

pub(super) struct Reserve {
    file: File,
    database: PathBuf,
    page_size: u64,
    /// The size to which the database may grow with the whole margin left.
    covered: u64,
}

impl Reserve {
    /// Gives up the reserve of the database at this canonical path, which may need the room to open.
    pub fn release_at(database: &Path) {
        // Without a reserve there is nothing to give up.
        File::options().write(true).truncate(true).open(path_of(database)).ok();
    }

    /// Sets a first reserve aside, as far as there is room.
    pub fn open(database: &Path, db: &Connection) -> io::Result<Self> {
        let path = path_of(database);
        create_private(&path)?;
        let file = File::options().write(true).open(path)?;
        let page_size = db.pragma_query_value(None, "page_size", |row| row.get(0)).map_err(io::Error::other)?;
        let mut reserve = Self { file, database: database.to_owned(), page_size, covered: 0 };
        reserve.refill(db);
        Ok(reserve)
    }

    /// Sets room aside for the database as the open transaction leaves it, or fails with [`Error::Full`].
    pub fn cover(&mut self, db: &Connection, urgency: Urgency) -> Result<(), Error> {
        let size = self.size_of(db)?;
        if size <= self.covered || urgency == Urgency::Freeing {
            return Ok(());
        }
        let on_disk = self.database.metadata().map_err(Error::failed)?.len();
        if size <= on_disk {
            self.covered = on_disk;
            return Ok(());
        }
        let margin = if urgency == Urgency::Ordinary { margin() } else { margin() / 4 };
        let largest = file_size_limit() - margin;
        if size > largest {
            return Err(Error::Full);
        }
        let covered = largest.min(size + STEP);
        self.hold(covered - on_disk + margin).map_err(|_| Error::Full)?;
        if urgency == Urgency::Ordinary {
            self.covered = covered;
        }
        Ok(())
    }

    pub fn release(&mut self) {
        self.covered = 0;
        // If this fails, so does the write that needed the room.
        self.file.set_len(0).ok();
    }

    /// Takes back some of what was released, before another program takes it. The rest stays free for the log.
    pub fn refill(&mut self, db: &Connection) {
        let on_disk = self.database.metadata().map_or(u64::MAX, |file| file.len());
        let growth = self.size_of(db).map_or(0, |size| size.saturating_sub(on_disk));
        let wanted = file_size_limit().min(growth + margin() / 2);
        // As much of that as there is, in ever smaller pieces.
        let mut held = 0;
        let mut piece = wanted;
        while held < wanted && piece >= self.page_size {
            if self.hold(held + piece).is_ok() {
                held += piece;
            }
            piece /= 2;
        }
    }

    /// The database's size once its log is checkpointed.
    fn size_of(&self, db: &Connection) -> Result<u64, Error> {
        let pages: u64 = db.prepare_cached("PRAGMA page_count")?.query_row([], |row| row.get(0))?;
        Ok(pages * self.page_size)
    }

    /// Makes the file at least this large, or leaves it as it was.
    fn hold(&mut self, bytes: u64) -> io::Result<()> {
        let held = self.file.metadata()?.len();
        if held > bytes + MAX_SURPLUS {
            return self.file.set_len(bytes);
        }
        if held >= bytes {
            return Ok(());
        }
        let grown = allocate(&mut self.file, held, bytes - held);
        if grown.is_err() {
            self.file.set_len(held)?;
        }
        grown
    }
}

fn path_of(database: &Path) -> PathBuf {
    beside(database, "-reserve")
}

/// Adds real blocks to a file. `set_len` would leave a hole, which holds no space.
fn allocate(file: &mut File, offset: u64, bytes: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    match rustix::fs::fallocate(&*file, rustix::fs::FallocateFlags::empty(), offset, bytes) {
        Err(rustix::io::Errno::OPNOTSUPP) => {}
        result => return Ok(result?),
    }
    file.seek(SeekFrom::Start(offset))?;
    io::copy(&mut io::repeat(0).take(bytes), file).map(drop)
}

fn margin() -> u64 {
    MARGIN.min(file_size_limit() / 4)
}

/// What `ulimit -f` allows. No reserve could make room beyond it.
fn file_size_limit() -> u64 {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Fsize).current {
        return limit;
    }
    u64::MAX
}
