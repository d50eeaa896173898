//! Polls the upstreams about tasks that wait for authorization, and resumes those that have moved on.
//!
//! An agent may go on by itself once it is authorized, after minutes or after days. No run waits
//! that long.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_client::Error;
use a2ax_proto::{GetTask, Task, TaskState, Timestamp};
use a2ax_server::Reader;
use a2ax_store::{PageCursor, PausedQuery, Snapshot, TaskKey};
use futures_util::future::join_all;
use tokio::{
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval_at, sleep, timeout},
};

use super::{
    Forwarder,
    checkpoint::UpstreamCheckpoint,
    event_filter::SeenMessages,
    failure::is_task_not_found,
    room::{self, Meter},
};
use crate::{Roster, hub::Shared};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(86_400);
const PAGE_SIZE: usize = 64;
/// A task that is read but not asked about costs less, and takes this fraction of a gap.
const SKIPS_PER_GAP: u32 = 4;
const ASK_TIME: Duration = Duration::from_secs(10);

/// The pauses of one range of ages. Each has its own sweep, so that many old ones delay no new one.
struct AgeBand {
    youngest: Duration,
    oldest: Duration,
    interval: Duration,
    /// The time between two requests. It bounds the cost of polling, however many tasks wait.
    gap: Duration,
}

const BANDS: [AgeBand; 3] = [
    AgeBand {
        youngest: Duration::ZERO,
        oldest: MINUTE.saturating_mul(15),
        interval: Duration::from_secs(15),
        gap: Duration::from_millis(50),
    },
    AgeBand {
        youngest: MINUTE.saturating_mul(15),
        oldest: DAY,
        interval: MINUTE.saturating_mul(3),
        gap: Duration::from_millis(200),
    },
    AgeBand { youngest: DAY, oldest: Duration::MAX, interval: HOUR, gap: Duration::from_millis(500) },
];

/// Polls for a roster's upstreams until it is dropped, whichever replica or earlier hub paused their tasks.
pub(crate) async fn poll_auth_pauses(hub: Weak<Shared>, roster: Arc<Roster>) {
    if roster.members.values().all(|member| member.forwarder.is_none()) {
        return;
    }
    join_all(BANDS.iter().map(async |band| {
        // Every band starts soon, or a hub that restarts often would never come to the oldest.
        let mut sweeps = interval_at(Instant::now() + BANDS[0].interval, band.interval);
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            sweeps.tick().await;
            sweep(&hub, &roster, band).await;
        }
    }))
    .await;
}

/// Stops early if the store is down, and leaves out an address that is. Others report both.
async fn sweep(hub: &Weak<Shared>, roster: &Roster, band: &AgeBand) -> Option<()> {
    let ago = |age| Timestamp::now().checked_sub(age).unwrap_or(Timestamp::UNIX_EPOCH).as_microsecond();
    let mut from = Some(PageCursor { updated: ago(band.oldest), id: "".into() });
    let until = ago(band.youngest);
    let mut asking = JoinSet::new();
    let mut down = HashSet::new();
    while from.as_ref().is_some_and(|from| from.updated <= until) {
        let state = Some(TaskState::AuthRequired);
        let query = PausedQuery { state, from, limit: PAGE_SIZE + 1, ..PausedQuery::default() };
        let tasks = hub.upgrade()?.store.pauses(query).await.ok()?;
        from = tasks.get(PAGE_SIZE).map(|next| next.page_cursor());
        for task in tasks.into_iter().take(PAGE_SIZE).take_while(|task| task.updated <= until) {
            while let Some(asked) = asking.try_join_next() {
                if let Ok(Err(address)) = asked {
                    down.insert(address);
                }
            }
            let mut pause = band.gap / SKIPS_PER_GAP;
            if let Some(waiting) = Waiting::load(hub, roster, task.key).await
                && !down.contains(&waiting.address())
            {
                asking.spawn(waiting.ask(hub.clone()));
                pause = band.gap;
            }
            sleep(pause).await;
        }
    }
    while asking.join_next().await.is_some() {}
    Some(())
}

/// An agent's name, and which of its addresses is meant.
type Address = (Arc<str>, Option<String>);

/// A task that waits for authorization, and has no run to follow it.
struct Waiting {
    key: TaskKey,
    ours: Arc<Snapshot>,
    /// Holds the memory of `ours`.
    _reader: Reader,
    /// For the agent's copy of the task.
    meter: Meter,
    checkpoint: UpstreamCheckpoint,
    forwarder: Forwarder,
}

impl Waiting {
    async fn load(hub: &Weak<Shared>, roster: &Roster, key: TaskKey) -> Option<Self> {
        let forwarder = roster.members.get(&key.scope.agent)?.forwarder.clone()?;
        let server = hub.upgrade()?.server.clone();
        let reader = server.reader(&key.scope.caller);
        let meter = room::meter(server.output_room(&key.scope.caller));
        let ours = reader.load_outline(&key).await.ok()??;
        let checkpoint = UpstreamCheckpoint::read(ours.checkpoint.as_ref());
        awaits_auth_without_a_run(&ours).then_some(Self { key, ours, _reader: reader, meter, checkpoint, forwarder })
    }

    fn address(&self) -> Address {
        (self.key.scope.agent.clone(), self.checkpoint.address.clone())
    }

    /// Resumes the task if it has moved on at the agent. The error is an address that is down.
    async fn ask(self, hub: Weak<Shared>) -> Result<(), Address> {
        let Some(id) = self.checkpoint.task_id.clone() else { return Ok(()) };
        let client = self.forwarder.client_of(&self.checkpoint).metered(self.meter.clone());
        let should_resume = match timeout(ASK_TIME, client.get_task(GetTask { id, history_length: Some(0) })).await {
            Ok(Ok(theirs)) => has_moved_on(&self.ours.task, &theirs),
            Ok(Err(Error::Unreachable { .. })) | Err(_) => return Err(self.address()),
            // The resumed run meets the same error, and fails the task with it.
            Ok(Err(error)) => is_task_not_found(&error) || matches!(error, Error::TooLarge { .. }),
        };
        if should_resume && let Some(hub) = hub.upgrade() {
            hub.server.resume(&self.key).await.ok();
        }
        Ok(())
    }
}

fn awaits_auth_without_a_run(ours: &Snapshot) -> bool {
    ours.task.status.state == TaskState::AuthRequired && ours.is_at_rest()
}

fn has_moved_on(ours: &Task, theirs: &Task) -> bool {
    let is_new = |question| !SeenMessages::of(ours).contains(question);
    theirs.status.state != TaskState::AuthRequired || theirs.status.message.as_ref().is_some_and(is_new)
}
