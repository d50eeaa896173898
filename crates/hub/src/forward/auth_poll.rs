//! Polls the upstreams about tasks that wait for authorization, and resumes those that have moved on.
//!
//! An agent may go on by itself once it is authorized, after minutes or after days. No run waits
//! that long.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_client::Error;
use a2ax_proto::{GetTask, Task, TaskState, Timestamp};
use a2ax_server::Reader;
use a2ax_store::{PageCursor, PausedQuery, Snapshot, TaskKey};
use futures_util::future::join_all;
use tokio::{
    sync::Mutex,
    task::{AbortHandle, JoinSet},
    time::{Instant, MissedTickBehavior, interval_at, sleep},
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
/// Reading the store costs less than a request, and takes this fraction of a gap.
const READS_PER_GAP: u32 = 4;

/// The pauses of one range of ages. Each has its own sweep, so that many old ones delay no new one.
struct AgeBand {
    youngest: Duration,
    oldest: Duration,
    interval: Duration,
    /// The time between two requests. It bounds the cost of polling, however many tasks wait.
    gap: Duration,
}

static BANDS: [AgeBand; 3] = [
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
    join_all(BANDS.iter().map(|band| poll_band(&hub, &roster, band))).await;
}

/// Each agent that has such pauses gets a sweep of its own, so that a slow one delays no other.
async fn poll_band(hub: &Weak<Shared>, roster: &Roster, band: &'static AgeBand) {
    let turns = Arc::new(Mutex::new(()));
    let mut sweeps = JoinSet::new();
    let mut under_way = HashMap::<Arc<str>, AbortHandle>::new();
    // Every band starts soon, or a hub that restarts often would never come to the oldest.
    let mut ticks = interval_at(Instant::now() + BANDS[0].interval, band.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        while sweeps.try_join_next().is_some() {}
        under_way.retain(|_, sweep| !sweep.is_finished());
        let Some(store) = hub.upgrade().map(|hub| hub.store.clone()) else { return };
        for (group, _) in store.count_by_state(None).await.unwrap_or_default() {
            let agent = group.scope.agent;
            if group.state == TaskState::AuthRequired
                && !under_way.contains_key(&agent)
                && let Some(forwarder) = roster.members.get(&agent).and_then(|member| member.forwarder.clone())
            {
                let sweep = Sweep { hub: hub.clone(), agent: agent.clone(), forwarder, band, turns: turns.clone() };
                under_way.insert(agent, sweeps.spawn(sweep.run()));
            }
        }
    }
}

/// One pass over one agent's pauses in one band.
struct Sweep {
    hub: Weak<Shared>,
    agent: Arc<str>,
    forwarder: Forwarder,
    band: &'static AgeBand,
    /// The band's sweeps queue for this, so they share its pace evenly.
    turns: Arc<Mutex<()>>,
}

impl Sweep {
    /// Stops early if the store is down, and leaves out an address that is. Others report both.
    async fn run(self) -> Option<()> {
        let ago = |age| Timestamp::now().checked_sub(age).unwrap_or(Timestamp::UNIX_EPOCH).as_microsecond();
        let mut from = Some(PageCursor { updated: ago(self.band.oldest), id: "".into() });
        let until = ago(self.band.youngest);
        let mut down = HashSet::new();
        while from.as_ref().is_some_and(|from| from.updated <= until) {
            self.take_turn(self.band.gap / READS_PER_GAP).await;
            let agent = Some(self.agent.clone());
            let state = Some(TaskState::AuthRequired);
            let query = PausedQuery { agent, state, from, limit: PAGE_SIZE + 1, ..PausedQuery::default() };
            let tasks = self.hub.upgrade()?.store.pauses(query).await.ok()?;
            from = tasks.get(PAGE_SIZE).map(|next| next.page_cursor());
            for task in tasks.into_iter().take(PAGE_SIZE).take_while(|task| task.updated <= until) {
                let mut cost = self.band.gap / READS_PER_GAP;
                if let Some(waiting) = Waiting::load(&self.hub, task.key).await
                    && !down.contains(&waiting.checkpoint.address)
                {
                    if waiting.ask(&self.hub, &self.forwarder).await.is_err() {
                        down.insert(waiting.checkpoint.address);
                    }
                    cost = self.band.gap;
                }
                self.take_turn(cost).await;
            }
        }
        Some(())
    }

    async fn take_turn(&self, length: Duration) {
        let _turn = self.turns.lock().await;
        sleep(length).await;
    }
}

struct Unreachable;

/// A task that waits for authorization, and has no run to follow it.
struct Waiting {
    key: TaskKey,
    ours: Arc<Snapshot>,
    /// Holds the memory of `ours`.
    _reader: Reader,
    /// For the agent's copy of the task.
    meter: Meter,
    checkpoint: UpstreamCheckpoint,
}

impl Waiting {
    async fn load(hub: &Weak<Shared>, key: TaskKey) -> Option<Self> {
        let server = hub.upgrade()?.server.clone();
        let reader = server.reader(&key.scope.caller);
        let meter = room::meter(server.output_room(&key.scope.caller));
        let ours = reader.load_outline(&key).await.ok()??;
        let checkpoint = UpstreamCheckpoint::read(ours.checkpoint.as_ref());
        awaits_auth_without_a_run(&ours).then_some(Self { key, ours, _reader: reader, meter, checkpoint })
    }

    /// Resumes the task if it has moved on at the agent.
    async fn ask(&self, hub: &Weak<Shared>, forwarder: &Forwarder) -> Result<(), Unreachable> {
        let Some(id) = self.checkpoint.task_id.clone() else { return Ok(()) };
        let client = forwarder.client_of(&self.key.scope.caller, &self.checkpoint).metered(self.meter.clone());
        let should_resume = match client.get_task(GetTask { id, history_length: Some(0) }).await {
            Ok(theirs) => has_moved_on(&self.ours.task, &theirs),
            Err(Error::Unreachable { .. }) => return Err(Unreachable),
            // The resumed run meets the same error, and fails the task with it.
            Err(error) => is_task_not_found(&error) || matches!(error, Error::TooLarge { .. }),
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
