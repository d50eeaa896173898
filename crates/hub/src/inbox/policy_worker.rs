//! The hub's one worker for rules: it shows each pause to its agent's policy, and ends those that expire.
//!
//! It reads each pause once. The store wakes it for this replica's pauses. A cursor through the index finds
//! the rest, which are those of other replicas and of the time before these rules. Each agent has a further
//! cursor, at the pause that expires next.
//!
//! No denial depends on this being quick: [`Rules::enforce`] refuses the answers that come before it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_proto::Timestamp;
use a2ax_store::{Error, IndexedTask, PageCursor, PausedQuery};
use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{Rules, policy_job::Job};
use crate::{Hub, Roster, hub::Shared};

/// How often the cursor looks for other replicas' pauses.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// A pause can be committed after a newer one, so the cursor stays this far behind the present.
const OVERLAP: Duration = Duration::from_secs(5);
/// Writes that waited out an outage of the store land within this long after it.
const RECOVERY_TIME: Duration = Duration::from_secs(60);
const PAGE_SIZE: usize = 128;
/// These three bound the pace of catching up, to about 2,000 jobs a second.
const PAUSE_PER_PAGE: Duration = Duration::from_millis(5);
const PAUSE_PER_JOB: Duration = Duration::from_micros(500);
const PAUSE_PER_JOB_WHEN_BUSY: Duration = Duration::from_millis(4);
const WAIT_UNTIL_READY: Duration = Duration::from_millis(50);
/// For each agent, so that a policy that hangs holds up no other.
const DECIDING_AT_ONCE: usize = 64;
const EXPIRING_AT_ONCE: usize = 256;

/// Applies a roster's rules until it is dropped, whichever replica or earlier hub paused the tasks.
pub(crate) async fn apply_rules(hub: Weak<Shared>, roster: Arc<Roster>) {
    let ruled = roster.members.iter().filter(|(_, member)| member.rules.needs_worker());
    let agents: HashMap<_, _> = ruled.map(|(name, member)| (name.clone(), RuledAgent::new(&member.rules))).collect();
    if agents.is_empty() {
        return;
    }
    // Listening comes before the first read, so that no pause falls between the two.
    let Some(mut pauses) = hub.upgrade().map(|hub| hub.store.changes().pauses()) else { return };
    let mut worker = PolicyWorker::new(hub, agents);
    let mut next_read = Instant::now();
    while let Some(is_ready) = worker.hub.upgrade().map(|hub| hub.server.is_ready()) {
        tokio::select! {
            pause = pauses.recv(), if is_ready => match pause {
                Ok(pause) => next_read = next_read.min(worker.note_own_pause(pause)),
                // A pause that was missed may have been committed too late for the cursor to find it.
                Err(_) => worker.cursor = None,
            },
            Some(_) = worker.deciding.join_next() => {}
            Some(Ok(pause)) = worker.expiring.join_next() => drop(worker.being_expired.remove(&pause)),
            () = sleep_until(next_read) => {
                // Errors are not logged here, since the server reports a store that fails.
                let read = if is_ready { worker.read().await } else { Ok(WAIT_UNTIL_READY) };
                let wait = read.unwrap_or_else(|_| worker.note_outage());
                next_read = Instant::now() + wait;
            }
        }
    }
}

struct PolicyWorker {
    hub: Weak<Shared>,
    agents: HashMap<Arc<str>, RuledAgent>,
    /// Where the next read of all agents' pauses starts.
    cursor: Option<PageCursor>,
    /// The pauses from the cursor on that have been noted, so that no policy is asked twice.
    noted: BTreeSet<PageCursor>,
    /// Where the cursor stood when the store failed, and until when it keeps going back there.
    outage: Option<(PageCursor, Instant)>,
    deciding: JoinSet<()>,
    expiring: JoinSet<PageCursor>,
    being_expired: BTreeSet<PageCursor>,
    expiry_slots: Arc<Semaphore>,
}

struct RuledAgent {
    rules: Rules,
    slots: Arc<Semaphore>,
    /// The oldest pause that may still be open, if the agent's pauses expire.
    next_to_expire: Option<PageCursor>,
    /// When that cursor last moved, so that agents take turns.
    last_turn: Option<Instant>,
}

impl RuledAgent {
    fn new(rules: &Rules) -> Self {
        let slots = Arc::new(Semaphore::new(DECIDING_AT_ONCE));
        Self { rules: rules.clone(), slots, next_to_expire: None, last_turn: None }
    }

    /// How long this pause has left, if the agent's pauses expire.
    fn time_left(&self, pause: &PageCursor, now: Timestamp) -> Option<Duration> {
        let age = now.as_microsecond().saturating_sub(pause.updated);
        Some(self.rules.expiry?.saturating_sub(Duration::from_micros(age.try_into().unwrap_or(0))))
    }

    fn next_expiry_in(&self, now: Timestamp) -> Option<Duration> {
        self.time_left(self.next_to_expire.as_ref()?, now)
    }
}

impl PolicyWorker {
    fn new(hub: Weak<Shared>, agents: HashMap<Arc<str>, RuledAgent>) -> Self {
        Self {
            hub,
            agents,
            cursor: None,
            noted: BTreeSet::new(),
            outage: None,
            deciding: JoinSet::new(),
            expiring: JoinSet::new(),
            being_expired: BTreeSet::new(),
            expiry_slots: Arc::new(Semaphore::new(EXPIRING_AT_ONCE)),
        }
    }

    /// Gives the time by which the next read is due, because the pause may expire before the next poll.
    fn note_own_pause(&mut self, task: IndexedTask) -> Instant {
        let agent = self.agents.get(&task.key.scope.agent);
        let time_left = agent.and_then(|agent| agent.time_left(&task.page_cursor(), Timestamp::now()));
        self.note_pause(task);
        Instant::now() + time_left.unwrap_or(POLL_EVERY).min(POLL_EVERY)
    }

    fn note_pause(&mut self, task: IndexedTask) {
        let Some(agent) = self.agents.get_mut(&task.key.scope.agent) else { return };
        let pause = task.page_cursor();
        if !self.noted.insert(pause.clone()) {
            return;
        }
        if agent.rules.expiry.is_some() && agent.next_to_expire.as_ref().is_none_or(|next| pause < *next) {
            agent.next_to_expire = Some(pause);
        }
        if agent.rules.policy.is_some() {
            self.deciding.spawn(Job::new(task, &agent.rules).run(self.hub.clone(), agent.slots.clone()));
        }
    }

    /// Moves the cursors on by about a page, and says how long to wait before doing so again.
    async fn read(&mut self) -> Result<Duration, Error> {
        let Some(hub) = self.hub.upgrade().map(Hub) else { return Ok(POLL_EVERY) };
        let jobs_before = self.jobs();
        let is_behind = self.read_new_pauses(&hub).await?;
        self.expire_some(&hub).await?;

        let now = Timestamp::now();
        let next_expiry_in = self.agents.values().filter_map(|agent| agent.next_expiry_in(now)).min();
        let at_most = if is_behind { Duration::ZERO } else { next_expiry_in.unwrap_or(POLL_EVERY).min(POLL_EVERY) };
        // Unfinished jobs slow the pace. Waiting for them would let a few that hang stop all.
        let per_job = if jobs_before < PAGE_SIZE { PAUSE_PER_JOB } else { PAUSE_PER_JOB_WHEN_BUSY };
        let started = u32::try_from(self.jobs() - jobs_before).unwrap_or(u32::MAX);
        Ok(at_most.max(PAUSE_PER_PAGE + per_job * started))
    }

    /// Says how long to wait before the next read.
    fn note_outage(&mut self) -> Duration {
        let place = self.outage.take().map(|(place, _)| place).or_else(|| self.cursor.clone());
        self.outage = place.map(|place| (place, Instant::now() + RECOVERY_TIME));
        POLL_EVERY
    }

    fn jobs(&self) -> usize {
        self.deciding.len() + self.expiring.len()
    }

    /// Says whether there are more.
    async fn read_new_pauses(&mut self, hub: &Hub) -> Result<bool, Error> {
        self.outage.take_if(|(_, until)| *until <= Instant::now());
        let settled = match &self.outage {
            Some((place, _)) => place.clone(),
            None => PageCursor { updated: (Timestamp::now() - OVERLAP).as_microsecond(), id: "".into() },
        };
        let (tasks, next) = read_page(hub, None, self.cursor.clone()).await?;
        for task in tasks {
            self.note_pause(task);
        }
        let is_behind = next.is_some();
        let cursor = next.unwrap_or_else(|| settled.clone());
        self.noted = self.noted.split_off((&cursor).min(&settled));
        self.cursor = Some(cursor);
        Ok(is_behind)
    }

    /// Starts on about a page of the pauses that have expired.
    async fn expire_some(&mut self, hub: &Hub) -> Result<(), Error> {
        let now = Timestamp::now();
        let due = self.agents.iter_mut().filter(|(_, agent)| agent.next_expiry_in(now) == Some(Duration::ZERO));
        let mut due: Vec<_> = due.collect();
        due.sort_by_key(|(_, agent)| agent.last_turn);
        let mut work = 0;
        for (name, agent) in due {
            agent.last_turn = Some(Instant::now());
            let (tasks, mut next) = read_page(hub, Some(name.clone()), agent.next_to_expire.clone()).await?;
            work += 1;
            for task in tasks {
                let pause = task.page_cursor();
                if agent.time_left(&pause, now) != Some(Duration::ZERO) {
                    next = Some(pause);
                    break;
                }
                work += 1;
                if self.being_expired.insert(pause.clone()) {
                    let job = Job::new(task, &agent.rules).run(self.hub.clone(), self.expiry_slots.clone());
                    self.expiring.spawn(async move {
                        job.await;
                        pause
                    });
                }
            }
            agent.next_to_expire = next;
            if work >= PAGE_SIZE {
                break;
            }
        }
        Ok(())
    }
}

/// A page of pauses, and where the next one starts.
async fn read_page(
    hub: &Hub,
    agent: Option<Arc<str>>,
    from: Option<PageCursor>,
) -> Result<(Vec<IndexedTask>, Option<PageCursor>), Error> {
    let query = PausedQuery { agent, from, limit: PAGE_SIZE + 1, ..PausedQuery::default() };
    let mut tasks = hub.store().pauses(query).await?;
    let next = tasks.get(PAGE_SIZE).map(IndexedTask::page_cursor);
    tasks.truncate(PAGE_SIZE);
    Ok((tasks, next))
}
