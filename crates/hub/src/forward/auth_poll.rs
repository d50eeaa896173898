//! Polls the upstream about tasks that wait for authorization, and resumes those that have moved on.
//!
//! An agent may go on by itself once it is authorized, after minutes or after days. No run waits
//! that long.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_client::Error;
use a2ax_proto::{GetTask, Task, TaskState, Timestamp};
use a2ax_store::{PageCursor, PausedQuery, Snapshot};
use futures_util::future::join_all;
use tokio::time::sleep;

use super::{Forwarder, checkpoint::UpstreamCheckpoint, event_filter::SeenMessages, failure::is_task_not_found};
use crate::{hub::Shared, inbox::cursor_of};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(86_400);
const PAGE_SIZE: usize = 64;

/// The pauses of one range of ages. Each has its own sweep, so that many old ones delay no new one.
struct AgeBand {
    youngest: Duration,
    oldest: Duration,
    interval: Duration,
}

const BANDS: [AgeBand; 3] = [
    AgeBand { youngest: Duration::ZERO, oldest: MINUTE.saturating_mul(15), interval: Duration::from_secs(15) },
    AgeBand { youngest: MINUTE.saturating_mul(15), oldest: DAY, interval: MINUTE.saturating_mul(3) },
    AgeBand { youngest: DAY, oldest: Duration::MAX, interval: HOUR },
];

/// Polls for one agent's tasks until it is dropped, whichever replica or earlier hub paused them.
pub(crate) async fn poll_auth_pauses(hub: Weak<Shared>, agent: Arc<str>, forwarder: Forwarder) {
    join_all(BANDS.iter().map(async |band| {
        // Every band starts soon, or a hub that restarts often would never come to the oldest.
        sleep(BANDS[0].interval).await;
        loop {
            sweep(&hub, &agent, &forwarder, band).await;
            sleep(band.interval).await;
        }
    }))
    .await;
}

/// Asks about one task at a time. Stops early if the store or the agent is down, which others report.
async fn sweep(hub: &Weak<Shared>, agent: &Arc<str>, forwarder: &Forwarder, band: &AgeBand) -> Option<()> {
    let ago = |age| Timestamp::now().checked_sub(age).unwrap_or(Timestamp::UNIX_EPOCH).as_microsecond();
    let mut from = PageCursor { updated: ago(band.oldest), id: "".into() };
    let until = ago(band.youngest);
    while from.updated <= until {
        let query =
            PausedQuery { agent: Some(agent.clone()), from: Some(from), limit: PAGE_SIZE, ..PausedQuery::default() };
        let page = hub.upgrade()?.store.paused(query).await.ok()?;
        for (key, ours) in &page.tasks {
            if cursor_of(&ours.task).updated > until || !awaits_auth_without_a_run(ours) {
                continue;
            }
            let checkpoint = UpstreamCheckpoint::read(ours.checkpoint.as_ref());
            let client = forwarder.client_of(&checkpoint);
            let Some(id) = checkpoint.task_id else { continue };
            let should_resume = match client.get_task(GetTask { id, history_length: Some(0) }).await {
                Ok(theirs) => has_moved_on(&ours.task, &theirs),
                Err(Error::Unreachable { .. }) => return None,
                // The resumed run meets the same error, and fails the task with it.
                Err(error) => is_task_not_found(&error) || matches!(error, Error::TooLarge { .. }),
            };
            if should_resume {
                hub.upgrade()?.server.resume(key).await.ok();
            }
        }
        from = page.next?;
    }
    Some(())
}

fn awaits_auth_without_a_run(ours: &Snapshot) -> bool {
    ours.task.status.state == TaskState::AuthRequired && ours.is_at_rest()
}

fn has_moved_on(ours: &Task, theirs: &Task) -> bool {
    let is_new = |question| !SeenMessages::of(ours).contains(question);
    theirs.status.state != TaskState::AuthRequired || theirs.status.message.as_ref().is_some_and(is_new)
}
