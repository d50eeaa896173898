//! Keeps a repeated request from running its agent twice.
//!
//! OpenAI's SDKs send no idempotency key, only the number of the attempt. So a first attempt always runs, and is stored
//! under the digest of its request. A retry is a duplicate of the newest request with that digest.

use std::time::Duration;

use a2ax_proto::Timestamp;
use a2ax_store::{IdempotencyKey, Scope, Snapshot};
use http::StatusCode;

use super::{
    digest::Digest,
    error::ChatError,
    request::Chat,
    sender::{Attempt, IDEMPOTENCY_KEY, Sender},
    unavailable,
};
use crate::Hub;

/// The longest that the SDKs wait before a retry. A task that settled earlier may belong to another chat with the
/// same words, while the retry's own first attempt never arrived.
pub(super) const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

#[derive(Default)]
pub(super) struct Repeat {
    /// What to send the message under.
    pub key: Option<IdempotencyKey>,
    /// Whether an earlier attempt was accepted, so that sending only follows its task.
    pub has_arrived: bool,
}

pub(super) async fn recognize(hub: &Hub, scope: &Scope, sender: &Sender, chat: &Chat) -> Result<Repeat, ChatError> {
    // Two strangers may send the same words, and must not get each other's task.
    let window = if sender.caller.is_shared() { None } else { hub.server().dedupe_window() };
    let since = match (&sender.attempt, window) {
        (Attempt::Unmarked, _) | (Attempt::First, None) => return Ok(Repeat::default()),
        (Attempt::First, Some(_)) => {
            let key = IdempotencyKey { digest: digest(scope, sender, chat), since: Timestamp::MAX };
            return Ok(Repeat { key: Some(key), has_arrived: false });
        }
        (Attempt::Retry(age), Some(window)) => ago(window.min(*age)),
        (Attempt::Keyed(_), Some(window)) => ago(window),
        (Attempt::Retry(_), None) => return Err(in_doubt(CANNOT_TELL)),
        (Attempt::Keyed(_), None) => return Err(ChatError::unsupported(IDEMPOTENCY_KEY, CANNOT_TELL)),
    };
    let key = IdempotencyKey { digest: digest(scope, sender, chat), since };
    let first = hub.store().find_duplicate(scope, key).await.map_err(unavailable)?;
    if let (Some(task), Attempt::Retry(_)) = (&first, &sender.attempt)
        && !is_recent(hub, scope, task, key).await?
    {
        return Err(in_doubt(&format!("the same messages were answered a while ago, in task {task}")));
    }
    Ok(Repeat { key: Some(key), has_arrived: first.is_some() })
}

const CANNOT_TELL: &str = "this hub cannot recognize a repeated request, since it has no_dedupe or no credentials";

fn in_doubt(why: &str) -> ChatError {
    let message = format!("this retry was not run, as its first attempt may have been: {why}; to run it, send it anew");
    ChatError::new(StatusCode::CONFLICT, "retry_in_doubt", message)
}

/// Whether the task is still being worked on, or has only just settled.
async fn is_recent(hub: &Hub, scope: &Scope, task: &str, key: IdempotencyKey) -> Result<bool, ChatError> {
    let lately = ago(LONGEST_BACKOFF);
    let outline = hub.server().reader(&scope.caller).load_outline(&scope.task(task)).await.map_err(unavailable)?;
    let Some(outline) = outline else { return Ok(false) };
    if let Some(is_recent) = was_active_since(&outline, lately) {
        return Ok(is_recent);
    }
    // A direct reply has no time but that of its request.
    let first = hub.store().find_duplicate(scope, IdempotencyKey { since: lately, ..key }).await;
    Ok(first.map_err(unavailable)?.is_some())
}

fn was_active_since(outline: &Snapshot, since: Timestamp) -> Option<bool> {
    let status = &outline.task.status;
    let is_working = outline.is_undecided() || (outline.is_visible() && !status.state.is_settled());
    if is_working { Some(true) } else { status.timestamp.map(|settled| settled >= since) }
}

fn digest(scope: &Scope, sender: &Sender, chat: &Chat) -> [u8; 16] {
    let mut digest = Digest::new("chat request");
    let key = if let Attempt::Keyed(key) = &sender.attempt { key } else { "" };
    let conversation = sender.conversation.as_deref().unwrap_or_default();
    for value in [&*scope.agent, &*scope.caller, &sender.claimed_user, conversation, key] {
        digest.add(value);
    }
    digest.add(chat.instructions.join("\n"));
    for message in chat.earlier.iter().chain([&chat.last]) {
        digest.add([message.speaker as u8]);
        digest.add(&message.text);
        digest.add((message.files.len() as u64).to_le_bytes());
        for file in &message.files {
            digest.add_part(file);
        }
    }
    digest.bytes()
}

fn ago(time: Duration) -> Timestamp {
    Timestamp::now().checked_sub(time).unwrap_or(Timestamp::MIN)
}

#[cfg(test)]
mod tests {
    use a2ax_proto::{StatusUpdate, TaskState, TaskStatus};
    use a2ax_store::Entry;

    use super::*;

    #[test]
    fn a_task_that_settled_long_ago_is_not_taken_for_a_retrys_own() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (state, second, expected) in [
            (TaskState::Working, 1, true),
            (TaskState::Submitted, 1, true),
            (TaskState::Completed, 1, false),
            (TaskState::InputRequired, 1, false),
            (TaskState::Completed, 10, true),
        ] {
            let status = TaskStatus { timestamp: Some(at(second)), ..state.into() };
            let mut outline = Snapshot::new("t", "c");
            outline.apply(Entry::Input(Default::default()));
            outline.apply(Entry::Status(StatusUpdate { task_id: "t".into(), status, ..StatusUpdate::default() }));
            assert_eq!(was_active_since(&outline, at(10)), Some(expected), "{state} at {second}");
        }
    }
}
