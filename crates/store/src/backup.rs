//! Backs a store up into one file, and restores it from that.

use std::path::Path;

use crate::{
    Copied, Error, Place,
    copy::copy_over,
    sqlite::{
        backup::{self, Draft},
        blocking,
    },
};

/// What a restore does if its store has tasks or an audit already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// It fails.
    Keep,
    /// It discards them.
    Replace,
}

/// Writes the store as it is at one instant to a new private file, even while servers use it. The file
/// is a SQLite store, and appears only once it is whole, checked and synced.
///
/// # Errors
///
/// Fails if there is no store, if the file exists already, or if either fails on the way.
pub async fn backup(store: &Place, file: &Path) -> Result<Copied, Error> {
    let file = file.to_owned();
    backup::must_be_new(&file)?;
    let draft = Draft::beside(&file)?;
    match store.clone() {
        Place::Sqlite(path) => {
            let draft = draft.path();
            blocking(move || backup::copy_as_it_is(&path, &draft)).await?;
        }
        Place::Postgres(_) => {
            copy_over(store, &Place::Sqlite(draft.path()), Existing::Keep).await?;
        }
    }
    blocking(move || {
        let copied = draft.seal()?;
        backup::must_be_new(&file)?;
        draft.move_to(&file)?;
        Ok(copied)
    })
    .await
}

/// Makes a store hold what a [`backup`] does, and nothing else. The store gets all of it or stays as it
/// was, and the backup is not changed. Runs that were going on count as abandoned, so the first server
/// resumes or fails them.
///
/// # Errors
///
/// [`Error::NotEmpty`] if the store holds something that is to be kept. It also fails if the backup is
/// damaged, or if a server is using what it would replace.
pub async fn restore(file: &Path, store: &Place, existing: Existing) -> Result<Copied, Error> {
    let file = file.to_owned();
    match store.clone() {
        Place::Sqlite(path) => blocking(move || backup::restore(&file, &path, existing)).await,
        Place::Postgres(_) => copy_over(&Place::Sqlite(file), store, existing).await,
    }
}
