//! The tasks that this user has sent, as `ledger.db` in the state folder remembers them.
//!
//! The ledger knows each agent by its [key](crate::Target::key), so a [`AgentCatalog`](crate::AgentCatalog) can find the
//! agent of any remembered task again.

mod agent_journal;
mod check;
mod choice;
mod find;
mod inbox;
mod meant;
mod prepare;
mod short_id;

use std::{env, path::PathBuf, sync::Arc};

use a2ax_fleet::{Journal, SqliteLedger, ledger::Pruned};
use a2ax_proto::Timestamp;
pub use agent_journal::AgentJournal;
pub use check::{TaskChecks, check_tasks};
pub use choice::{Choice, Edit};
pub use find::{TaskLocation, find_task, locate_task};
pub use inbox::LocalInbox;
pub use meant::{Meant, pause_key};
pub use prepare::Prepared;
pub use short_id::{find_approval, short_approval_id, shortener, similar_ids};

use crate::{Error, RetentionPeriod, folders};

/// Opens the user's ledger, and makes it if there is none.
///
/// # Errors
///
/// Fails if the state folder or the file cannot be opened.
pub async fn open() -> Result<Journal, Error> {
    Ok(Journal::new(Arc::new(open_file().await?)))
}

/// Forgets the finished tasks that are older than `age`, as [`SqliteLedger::prune`] does.
///
/// # Errors
///
/// Fails if the ledger cannot be opened or written.
pub async fn prune(age: RetentionPeriod) -> Result<Pruned, Error> {
    let before = age.duration().and_then(|age| Timestamp::now().checked_sub(age).ok()).unwrap_or(Timestamp::UNIX_EPOCH);
    Ok(open_file().await?.prune(before).await.map_err(a2ax_fleet::Error::from)?)
}

async fn open_file() -> Result<SqliteLedger, Error> {
    Ok(SqliteLedger::open(path()?).await.map_err(a2ax_fleet::Error::from)?)
}

/// The name that the audit has for this user. A program that decides for itself gives its own in `A2AX_AUDIT_NAME`.
pub fn user_name() -> String {
    let named = |variable| env::var(variable).ok().filter(|name| !name.trim().is_empty());
    ["A2AX_AUDIT_NAME", "USER", "USERNAME"].into_iter().find_map(named).unwrap_or_else(|| "user".into())
}

fn path() -> Result<PathBuf, Error> {
    Ok(folders::state()?.join("ledger.db"))
}

/// Commands that only read check this first, so that they leave no ledger behind.
fn exists() -> bool {
    path().is_ok_and(|path| path.exists())
}
