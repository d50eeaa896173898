//! Short forms of the ids of tasks and approvals, for people to type.
//!
//! A hub's id is `TASK.PAUSE`. Its start alone would also fit the task's next question, which nobody has read, so
//! its short form keeps the end of the pause too.

use std::collections::BTreeSet;

use a2ax_fleet::{Journal, SentFilter};
use a2ax_proto::approval::Approval;

use crate::Error;

const PAUSE_DIGITS: usize = 6;
const SHORTEST: usize = 8;

/// The remembered ids that a [`shortener`] must tell these from, themselves included.
///
/// # Errors
///
/// Fails if the ledger cannot be read.
pub async fn similar_ids(journal: &Journal, ids: impl Iterator<Item = &str>) -> Result<Vec<String>, Error> {
    let starts: BTreeSet<String> = ids.map(|id| id.chars().take(SHORTEST).collect()).collect();
    let mut similar = Vec::new();
    for start in starts {
        let tasks = journal.tasks(SentFilter { id_prefix: Some(start), ..SentFilter::default() }).await?;
        similar.extend(tasks.into_iter().map(|task| task.id));
    }
    Ok(similar)
}

/// Cuts an id to eight characters, or to as many as tell it from `all` the others.
pub fn shortener<'a>(all: impl Iterator<Item = &'a str>) -> impl Fn(&str) -> String {
    let mut all = Vec::from_iter(all);
    all.sort_unstable();
    move |id| {
        let before = all.partition_point(|other| *other < id);
        let after = all.partition_point(|other| *other <= id);
        let neighbours = all[..before].last().into_iter().chain(all.get(after));
        let shared = neighbours.map(|other| other.chars().zip(id.chars()).take_while(|(a, b)| a == b).count()).max();
        // A version 7 UUID starts with the time, so the next task would share its first eight.
        let least = if id.get(13..15) == Some("-7") { 13 } else { SHORTEST };
        id.chars().take(least.max(shared.unwrap_or_default() + 1)).collect()
    }
}

/// The short form of an id, given a start of it that no other id has.
pub fn short_approval_id(id: &str, start: &str) -> String {
    let Some((task, pause)) = id.rsplit_once('.') else { return start.to_owned() };
    let end = pause.get(pause.len().saturating_sub(PAUSE_DIGITS)..).unwrap_or(pause);
    format!("{}.{end}", task.get(..start.len()).unwrap_or(task))
}

/// The one approval among these that has this id or short id.
///
/// # Errors
///
/// Fails if none has it, or if several do.
pub fn find_approval(mut open: Vec<Approval>, reference: &str) -> Result<Approval, Error> {
    let reference = reference.trim();
    open.retain(|approval| is_short_for(reference, &approval.id));
    if open.iter().any(|approval| approval.id == reference) {
        open.retain(|approval| approval.id == reference);
    }
    if open.len() > 1 {
        return Err(Error::AmbiguousApproval { reference: reference.to_owned(), matches: open.len() });
    }
    open.pop().ok_or_else(|| Error::UnknownApproval(reference.to_owned()))
}

fn is_short_for(reference: &str, id: &str) -> bool {
    match (id.rsplit_once('.'), reference.rsplit_once('.')) {
        (Some((task, pause)), Some((start, end))) => {
            task.starts_with(start) && end.len() >= PAUSE_DIGITS && pause.ends_with(end)
        }
        (Some(_), None) => false,
        (None, _) => !reference.is_empty() && id.starts_with(reference),
    }
}
