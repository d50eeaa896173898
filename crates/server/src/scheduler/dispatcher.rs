//! Starts the runs of queued messages as slots become free.
//!
//! It keeps nothing about any message. Each pass asks the store which agents have a backlog, in one query,
//! and asks for the next messages only of those that have a free slot.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use a2ax_proto::Timestamp;
use a2ax_store::{Backlog, Error, FrontQuery, Line, Priority, Waiting};
use foldhash::HashMap;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::{
    Slot,
    order::{Rounds, round_robin},
    slots::Bound,
    starts_runs,
    takeover::{self, Candidate},
    ticket::Ticket,
    unserved::{ATTEND_EVERY, Unserved},
};
use crate::{agents::HostedAgent, budget::Reservation, server::Core};

/// This server's own messages and slots wake the dispatcher. The poll finds other replicas' messages, and
/// those whose delay is over.
const POLL_EVERY: Duration = Duration::from_millis(250);
const POLL_WHILE_EMPTY: Duration = Duration::from_secs(1);
/// The most runs of one agent that a pass starts.
const BATCH: usize = 128;
/// How many tasks that nobody serves a pass fails. Each is read into memory for that.
const FAIL_AT_ONCE: usize = 8;

#[derive(Default)]
struct Dispatcher {
    pass: u64,
    rounds: HashMap<Arc<str>, Rounds>,
    unserved: Unserved,
    attended_at: Option<Instant>,
}

/// A queued message that has been given all that its run needs.
struct Chosen {
    hosted: Arc<HostedAgent>,
    waiting: Waiting,
    slot: Slot,
    memory: Reservation,
}

/// Dispatches until the server is closed or dropped. The server is ready after the first pass, which is when
/// a new message can no longer pass those that the last server left.
pub(super) fn spawn(core: &Arc<Core>) {
    let news = core.scheduler.slots.news().clone();
    // A weak reference, so that dropping a server releases its store.
    let core = Arc::downgrade(core);
    tokio::spawn(async move {
        let mut dispatcher = Dispatcher::default();
        let mut was_failing = false;
        while let Some(core) = core.upgrade().filter(|core| !core.lifecycle.closed.is_cancelled()) {
            let result = dispatcher.pass(&core).await;
            core.lifecycle.ready.cancel();
            let poll_every =
                if core.scheduler.has_backlog.load(Ordering::Relaxed) { POLL_EVERY } else { POLL_WHILE_EMPTY };
            drop(core);
            if let Err(error) = &result
                && !was_failing
            {
                tracing::error!(%error, "cannot start queued tasks; retrying");
            }
            was_failing = result.is_err();
            if was_failing {
                // A slot that a failed start gives back is news too, and must not make this a busy loop.
                tokio::time::sleep(POLL_EVERY).await;
            } else {
                // On a store that never waits, a long backlog would otherwise keep the runs from being polled.
                tokio::task::yield_now().await;
                timeout(poll_every, news.notified()).await.ok();
            }
        }
    });
}

impl Dispatcher {
    async fn pass(&mut self, core: &Arc<Core>) -> Result<(), Error> {
        if !starts_runs(core) {
            return Ok(());
        }
        let slots = &core.scheduler.slots;
        self.pass += 1;
        slots.begin_pass();
        let mut backlogs = core.store.backlogs().await?;
        let has_backlog = backlogs.iter().any(|backlog| core.agents.get(&backlog.agent).is_some());
        core.scheduler.has_backlog.store(has_backlog, Ordering::Relaxed);
        self.rounds = backlogs.iter().map(|backlog| (backlog.agent.clone(), self.rounds_of(backlog))).collect();
        backlogs.sort_by_key(|backlog| self.rounds_of(backlog).last_pass);

        let mut chosen = Vec::new();
        for backlog in &backlogs {
            if let Some(hosted) = core.agents.get(&backlog.agent) {
                self.choose(core, &hosted, backlog, &mut chosen).await?;
            }
        }
        // Errors are collected, so that one unreadable task does not block the others.
        let started = join_all(chosen.into_iter().map(|chosen| start(core, chosen))).await;
        slots.end_pass();
        self.look_after(core, &backlogs).await?;
        started.into_iter().collect()
    }

    fn rounds_of(&self, backlog: &Backlog) -> Rounds {
        self.rounds.get(&backlog.agent).copied().unwrap_or_default()
    }

    /// Gives an agent's free slots to its next messages.
    async fn choose(
        &mut self,
        core: &Core,
        hosted: &Arc<HostedAgent>,
        backlog: &Backlog,
        chosen: &mut Vec<Chosen>,
    ) -> Result<(), Error> {
        let Some(first_priority) = backlog.first_priority else { return Ok(()) };
        let slots = &core.scheduler.slots;
        let rounds = self.rounds.entry(hosted.name.clone()).or_default();
        // The lines whose callers can start nothing now.
        let mut except = Vec::new();
        for priority in Priority::ALL.into_iter().filter(|priority| *priority >= first_priority) {
            let limit = slots.room_for_queued(&core.limits, hosted).min(BATCH);
            if limit == 0 {
                return Ok(());
            }
            let chosen_before = chosen.len();
            loop {
                let excepted_before = except.len();
                let after = rounds.last_line(priority);
                let now = core.scheduler.clock.now();
                let query =
                    FrontQuery { agent: hosted.name.clone(), priority, after, except: except.clone(), now, limit };
                let fronts = core.store.fronts(query).await?;
                let may_be_more = fronts.len() >= limit;
                for waiting in round_robin(fronts) {
                    let line = waiting.line;
                    if chosen.len() - chosen_before == limit {
                        break;
                    } else if except.contains(&line) {
                        continue;
                    }
                    match reserve(core, hosted, priority, waiting).await? {
                        Ok(one) => {
                            rounds.had_a_turn(priority, line, self.pass);
                            chosen.push(one);
                        }
                        Err(Bound::Caller(_)) => except.push(line),
                        Err(_) => return Ok(()),
                    }
                }
                if may_be_more && chosen.len() > chosen_before {
                    // What was chosen is still in the queue until it has started, so the rest needs another pass.
                    if slots.room_for_queued(&core.limits, hosted) > 0 {
                        slots.want(Bound::Agent(hosted.name.clone()));
                        slots.news().notify_one();
                    }
                    return Ok(());
                }
                if !may_be_more || except.len() == excepted_before {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Attends to the backlogs that this server serves, and fails those that nobody serves.
    async fn look_after(&mut self, core: &Arc<Core>, backlogs: &[Backlog]) -> Result<(), Error> {
        let now = Instant::now();
        let mut served = Vec::new();
        let mut hopeless = Vec::new();
        for backlog in backlogs {
            if core.agents.get(&backlog.agent).is_some() {
                served.push(backlog.agent.clone());
            } else if self.unserved.look(&backlog.agent, backlog.attended, now) {
                hopeless.push(backlog);
            }
        }
        self.unserved.keep_only_seen_at(now);
        if !served.is_empty() && self.attended_at.is_none_or(|at| now - at >= ATTEND_EVERY) {
            core.store.attend(served, Timestamp::now()).await?;
            self.attended_at = Some(now);
        }
        for backlog in hopeless {
            fail_some(core, backlog).await?;
        }
        Ok(())
    }
}

/// Takes a slot and memory for a queued message, or gives the bound that it must wait for.
async fn reserve(
    core: &Core,
    hosted: &Arc<HostedAgent>,
    priority: Priority,
    waiting: Waiting,
) -> Result<Result<Chosen, Bound>, Error> {
    let caller = &waiting.task.scope.caller;
    let task_bytes = match priority {
        Priority::New => usize::try_from(waiting.bytes).unwrap_or(usize::MAX),
        Priority::Begun => takeover::task_bytes(core, &waiting.task).await?,
    };
    // The memory comes first, because giving a slot back would wake the dispatcher again at once.
    let Ok(memory) = core.quotas.try_reserve_run(caller, task_bytes) else {
        core.scheduler.slots.want(Bound::Memory(caller.clone()));
        return Ok(Err(Bound::Caller(caller.clone())));
    };
    Ok(match core.scheduler.slots.take_for_queued(&core.limits, hosted, caller) {
        Ok(slot) => Ok(Chosen { hosted: hosted.clone(), waiting, slot, memory }),
        Err(full) => Err(full.bound),
    })
}

async fn start(core: &Arc<Core>, Chosen { hosted, waiting, slot, memory }: Chosen) -> Result<(), Error> {
    let (task, ticket) = tokio::try_join!(core.store.load(&waiting.task), Ticket::load(core, &waiting.task))?;
    // Before the check, or a drain that began just after it could end without waiting for this run.
    let _starting = core.lifecycle.runs.token();
    // A longer log means that it was canceled, or that another replica has taken it.
    let Some(task) = task.filter(|task| task.seq == waiting.seq && starts_runs(core)) else { return Ok(()) };
    let ticket = ticket.for_input_of(&task);
    let candidate = Candidate { hosted, key: waiting.task, task, ticket, slot, memory, queued_at: Some(waiting.since) };
    takeover::take_from_queue(core, candidate).await.map(drop)
}

/// Fails the next few tasks of an agent that nobody serves.
async fn fail_some(core: &Arc<Core>, backlog: &Backlog) -> Result<(), Error> {
    let Some(priority) = backlog.first_priority else { return Ok(()) };
    let agent = backlog.agent.clone();
    let query = FrontQuery {
        agent,
        priority,
        after: Line::default(),
        except: Vec::new(),
        now: Timestamp::MAX,
        limit: FAIL_AT_ONCE,
    };
    let fronts = core.store.fronts(query).await?;
    let failing = fronts.iter().take(FAIL_AT_ONCE).map(|waiting| takeover::fail_unserved(core, waiting));
    join_all(failing).await.into_iter().collect::<Result<(), Error>>()?;
    core.scheduler.slots.news().notify_one();
    Ok(())
}
