//! Makes a copy of a database that stands alone in one file.

use std::{
    fs::File,
    path::{self, Path},
};

use rusqlite::Connection;

use crate::{
    OpenError, create_private,
    open::{Cause, failing_at},
    stamp,
};

/// Writes the database as it is at one instant to a new private file, while others may go on writing.
/// The copy has no free pages, and so nothing that was deleted.
///
/// # Errors
///
/// Fails if the database cannot be read, or the file cannot be written.
pub fn copy_file(db: &Connection, to: &Path) -> Result<(), OpenError> {
    failing_at(to, || {
        create_private(to)?;
        // An absolute path cannot be taken for a URI.
        let to = path::absolute(to)?;
        db.execute("VACUUM INTO CAST(? AS TEXT)", [to.as_os_str().as_encoded_bytes()])?;
        Ok(())
    })
}

/// Checks a copy that nobody has open, and syncs it. No log belongs to it afterwards, and it needs
/// none to be read, so it can be kept where nothing can be written.
///
/// # Errors
///
/// Fails if the copy is damaged, or cannot be written.
pub fn seal(path: &Path) -> Result<(), OpenError> {
    failing_at(path, || {
        let db = Connection::open(path.canonicalize()?)?;
        db.pragma_update(None, "journal_mode", "DELETE")?;
        let finding: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if finding != "ok" {
            return Err(Cause::from(format!("it is damaged: {finding}")));
        }
        stamp::reset(&db)?;
        db.close().map_err(|(_, error)| error)?;
        Ok(File::options().write(true).open(path)?.sync_all()?)
    })
}
