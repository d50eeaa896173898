//! Which question a command's decision is for, so that it never lands on a later one.

use a2ax_client::Client;
use a2ax_fleet::{Approval, Error, Journal, Pause, Verdict};
use a2ax_proto::{Role, Task, Timestamp, approval::Question};
use aws_lc_rs::digest::{SHA256, digest};

/// How many of the newest audit entries are searched for a decision that was made while a command ran.
const RECENT_DECISIONS: usize = 100;

/// The question that a decision is for.
#[derive(Clone, Debug)]
pub enum Meant {
    /// The one that was shown in this pause.
    Shown(Pause),
    /// The one that has this [`pause_key`].
    Key(String),
    /// The one that was open at this time, when the user gave the command.
    OpenAt(Timestamp),
}

/// Names the pause of a task that was read from its agent, for another process to give back as [`Meant::Key`].
pub fn pause_key(task: &Task) -> String {
    format!("{}.{}", question_digest(task), short_digest(&Pause::of(task)))
}

fn question_digest(task: &Task) -> String {
    let answers = task.history.iter().filter(|message| message.role == Role::User).count();
    short_digest(&(Question::of(task), answers))
}

fn short_digest(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    digest(&SHA256, &json).as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether the agent gives one pause a new time or message id each time that it is read.
pub(super) async fn is_restamped(task_id: &str, client: &Client) -> bool {
    let Ok(first) = client.get_task(task_id.to_owned()).await else { return false };
    let Ok(second) = client.get_task(task_id.to_owned()).await else { return false };
    question_digest(&first) == question_digest(&second) && !Pause::of(&first).matches(&Pause::of(&second))
}

impl Meant {
    /// Whether the task, which was just read, may be in the meant pause. `record` is its approval in the ledger.
    pub(super) fn fits_pause(&self, task: &Task, record: Option<&Approval>) -> bool {
        match self {
            // The journal compares that.
            Self::Shown(_) => true,
            Self::Key(key) => key.trim() == pause_key(task),
            Self::OpenAt(given) => {
                let was_known =
                    |record: &Approval| record.created_at <= *given && record.pause.matches(&Pause::of(task));
                // A time that has yet to come only shows that the agent's clock is ahead.
                let was_asked_since = task.status.timestamp.is_some_and(|at| *given < at && at <= Timestamp::now());
                !task.status.state.is_paused() || record.is_some_and(was_known) || !was_asked_since
            }
        }
    }

    /// Whether the task may ask the meant question, going by its content alone.
    pub(super) fn fits_question(&self, task: &Task) -> bool {
        match self {
            Self::Shown(_) => false,
            Self::Key(key) => key.trim().split('.').next() == Some(&question_digest(task)),
            Self::OpenAt(_) => true,
        }
    }

    /// Whether another process has decided a question of the task since the command was given.
    pub(super) async fn was_overtaken(&self, journal: &Journal, agent: &str, task_id: &str) -> Result<bool, Error> {
        let Self::OpenAt(given) = self else { return Ok(false) };
        let newest_first = journal.ledger().audit(None, RECENT_DECISIONS).await?;
        let mut since = newest_first.iter().filter(|entry| entry.at >= *given);
        Ok(since.any(|entry| {
            entry.agent == agent
                && entry.task_id.as_deref() == Some(task_id)
                && !matches!(entry.outcome, Verdict::Withdrawn | Verdict::ResumeConfirmed)
        }))
    }
}
