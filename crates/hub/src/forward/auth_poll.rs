//! An agent that waits for authorization may go on by itself, after minutes or after days. No run
//! waits that long, so the hub asks about such tasks, and resumes those that have moved on.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_client::Error;
use a2ax_proto::{GetTask, Task, TaskState, Timestamp};
use a2ax_store::{PageCursor, PausedQuery, Snapshot};
use futures_util::future::join_all;
use tokio::time::sleep;

use super::{Forwarder, checkpoint::UpstreamCheckpoint, event_filter::EventFilter, refusal::is_task_not_found};
use crate::{hub::Shared, inbox::position_of};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(86_400);
const PAGE: usize = 64;

/// The pauses of one age. Each band has its own sweep, so that a heap of old ones delays no new one.
struct Band {
    youngest: Duration,
    oldest: Duration,
    every: Duration,
}

const BANDS: [Band; 3] = [
    Band { youngest: Duration::ZERO, oldest: MINUTE.saturating_mul(15), every: Duration::from_secs(15) },
    Band { youngest: MINUTE.saturating_mul(15), oldest: DAY, every: MINUTE.saturating_mul(3) },
    Band { youngest: DAY, oldest: Duration::MAX, every: HOUR },
];

/// Looks after an agent's tasks, whichever replica or earlier hub paused them.
pub(crate) async fn revisit(hub: Weak<Shared>, agent: Arc<str>, forwarder: Forwarder) {
    join_all(BANDS.iter().map(async |band| {
        // Soon after a start, or a hub that restarts often would never come to the oldest.
        sleep(BANDS[0].every).await;
        loop {
            sweep(&hub, &agent, &forwarder, band).await;
            sleep(band.every).await;
        }
    }))
    .await;
}

/// One task at a time. Gives up if the store or the agent is down, which others report.
async fn sweep(hub: &Weak<Shared>, agent: &Arc<str>, forwarder: &Forwarder, band: &Band) -> Option<()> {
    let ago = |age| Timestamp::now().checked_sub(age).unwrap_or(Timestamp::UNIX_EPOCH).as_microsecond();
    let (mut from, until) = (PageCursor { updated: ago(band.oldest), id: "".into() }, ago(band.youngest));
    while from.updated <= until {
        let query = PausedQuery { agent: Some(agent.clone()), caller: None, from: Some(from), limit: PAGE };
        let page = hub.upgrade()?.store.paused(query).await.ok()?;
        for (key, ours) in page.tasks.iter().filter(|(_, ours)| position_of(&ours.task).updated <= until) {
            if !is_unwatched(ours) {
                continue;
            }
            let link = UpstreamCheckpoint::read(ours.checkpoint.as_ref());
            let Some(id) = link.task_id.clone() else { continue };
            let client = forwarder.client().within(&link.conversation());
            let has_news = match client.get_task(GetTask { id, history_length: Some(0) }).await {
                Ok(theirs) => has_moved_on(&ours.task, &theirs),
                Err(Error::Unreachable { .. }) => return None,
                // The run will fail the task with that reason.
                Err(error) => is_task_not_found(&error) || matches!(error, Error::TooLarge { .. }),
            };
            if has_news {
                hub.upgrade()?.server.resume(key).await.ok();
            }
        }
        from = page.next?;
    }
    Some(())
}

/// Whether a task waits for authorization without a run.
fn is_unwatched(ours: &Snapshot) -> bool {
    ours.task.status.state == TaskState::AuthRequired && ours.is_at_rest()
}

fn has_moved_on(ours: &Task, theirs: &Task) -> bool {
    let is_new = |question| !EventFilter::new(ours, 0, Default::default()).has_seen(question);
    theirs.status.state != TaskState::AuthRequired || theirs.status.message.as_ref().is_some_and(is_new)
}
