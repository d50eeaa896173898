//! Counts the runs in progress against the limits for the server, each agent and each caller, and keeps
//! free slots for the queued messages that wait for them.

use std::{collections::hash_map::Entry, sync::Arc, time::Duration};

use a2ax_proto::ProtocolError;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::throttle::Throttle;
use crate::{Limits, agents::HostedAgent, quota::rate_limited};

/// The digest of a message's idempotency key.
type Digest = [u8; 16];

#[derive(Default)]
pub(super) struct Slots(Arc<Shared>);

#[derive(Default)]
struct Shared {
    counts: Mutex<Counts>,
    /// Wakes the dispatcher.
    news: Arc<Notify>,
}

#[derive(Default)]
struct Counts {
    total: usize,
    by_agent: HashMap<Arc<str>, usize>,
    by_caller: HashMap<Arc<str>, usize>,
    by_message: HashMap<Digest, usize>,
    throttles: HashMap<Arc<str>, Throttle>,
    /// The bounds that queued messages wait for, each with the dispatcher's pass in which that was last seen.
    wanted: HashMap<Bound, u64>,
    /// For each agent, how many messages were queued although it had room, and the pass in which the last was.
    /// Each is owed one slot. Wanting all slots for them would keep a busy agent's messages in the queue for ever.
    owed: HashMap<Arc<str>, (usize, u64)>,
    pass: u64,
}

/// Whose runs a limit counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bound {
    Caller(Arc<str>),
    Agent(Arc<str>),
    Server,
    /// A caller's share of the memory for runs. It holds up only their messages that need some.
    Memory(Arc<str>),
}

/// A limit that is reached.
#[derive(Clone, Debug)]
pub(super) struct Full {
    pub bound: Bound,
    limit: usize,
}

/// Why a new message gets no slot.
pub(super) enum NoSlot {
    Full(Full),
    /// The free ones are for messages that came earlier.
    Wanted,
}

/// The right to have one run in progress. Dropping it frees the slot.
pub(crate) struct Slot {
    shared: Arc<Shared>,
    agent: Arc<str>,
    caller: Arc<str>,
    message: Option<Digest>,
}

impl Full {
    pub fn refusal(&self) -> ProtocolError {
        let who = match self.bound {
            Bound::Caller(_) | Bound::Memory(_) => "you have",
            Bound::Agent(_) => "this agent has",
            Bound::Server => "this server has",
        };
        rate_limited(format!("{who} reached the limit of {} runs at once", self.limit))
    }
}

impl Counts {
    /// How many more runs an agent may have, whoever their callers are.
    fn room(&self, limits: &Limits, hosted: &HostedAgent) -> Result<usize, Full> {
        let throttled = self.throttles.get(&hosted.name).and_then(|throttle| throttle.limit(Instant::now()));
        let limit = hosted.max_runs().unwrap_or(usize::MAX).min(throttled.unwrap_or(usize::MAX));
        let of_agent = limit.saturating_sub(self.runs_of(&hosted.name));
        let of_server = limits.runs.saturating_sub(self.total);
        if of_agent == 0 {
            Err(Full { bound: Bound::Agent(hosted.name.clone()), limit })
        } else if of_server == 0 {
            Err(Full { bound: Bound::Server, limit: limits.runs })
        } else {
            Ok(of_agent.min(of_server))
        }
    }

    fn runs_of(&self, agent: &str) -> usize {
        self.by_agent.get(agent).copied().unwrap_or(0)
    }

    fn check(&self, limits: &Limits, hosted: &HostedAgent, caller: &Arc<str>) -> Result<usize, Full> {
        if let Some(limit) = limits.runs_per_caller
            && self.by_caller.get(caller).is_some_and(|runs| *runs >= limit)
        {
            return Err(Full { bound: Bound::Caller(caller.clone()), limit });
        }
        self.room(limits, hosted)
    }

    fn is_wanted(&self, agent: &Arc<str>, caller: &Arc<str>) -> bool {
        let bounds = || [Bound::Server, Bound::Agent(agent.clone()), Bound::Caller(caller.clone())];
        !self.wanted.is_empty() && bounds().iter().any(|bound| self.wanted.contains_key(bound))
    }

    fn is_memory_wanted(&self, caller: &Arc<str>) -> bool {
        !self.wanted.is_empty() && self.wanted.contains_key(&Bound::Memory(caller.clone()))
    }

    fn want(&mut self, bound: Bound) {
        self.wanted.insert(bound, self.pass);
    }
}

impl Slots {
    /// Takes a slot for a new message, if the limits leave one and no queued message waits for it.
    ///
    /// A duplicate of a `message` that holds a slot always gets one too. The store lets only one of
    /// the two run, and the other must get that run's outcome, not a refusal.
    pub(super) fn try_take(
        &self,
        limits: &Limits,
        hosted: &HostedAgent,
        caller: &Arc<str>,
        message: Option<Digest>,
    ) -> Result<Slot, NoSlot> {
        let mut counts = self.0.counts.lock();
        let no_slot = match counts.check(limits, hosted, caller) {
            Err(full) => Some(NoSlot::Full(full)),
            Ok(room) => {
                let is_owed = counts.owed.get(&hosted.name).is_some_and(|(owed, _)| room <= *owed);
                (is_owed || counts.is_wanted(&hosted.name, caller)).then_some(NoSlot::Wanted)
            }
        };
        match no_slot {
            Some(no_slot) if message.is_none_or(|message| !counts.by_message.contains_key(&message)) => Err(no_slot),
            _ => Ok(self.take(&mut counts, hosted, caller, message)),
        }
    }

    /// Takes a slot for a queued message. If there is none, the next that becomes free is kept for the queue.
    pub(super) fn take_for_queued(
        &self,
        limits: &Limits,
        hosted: &HostedAgent,
        caller: &Arc<str>,
    ) -> Result<Slot, Full> {
        let mut counts = self.0.counts.lock();
        counts.check(limits, hosted, caller).inspect_err(|full| counts.want(full.bound.clone()))?;
        if let Some((owed, _)) = counts.owed.get_mut(&hosted.name) {
            *owed = owed.saturating_sub(1);
        }
        Ok(self.take(&mut counts, hosted, caller, None))
    }

    /// How many of an agent's queued messages could start. If none, the next slot is kept for the queue.
    pub(super) fn room_for_queued(&self, limits: &Limits, hosted: &HostedAgent) -> usize {
        let mut counts = self.0.counts.lock();
        counts.room(limits, hosted).inspect_err(|full| counts.want(full.bound.clone())).unwrap_or(0)
    }

    /// Takes a slot whatever the limits, for work that is going on elsewhere and must not be lost.
    pub(super) fn force_take(&self, hosted: &HostedAgent, caller: &Arc<str>) -> Slot {
        self.take(&mut self.0.counts.lock(), hosted, caller, None)
    }

    fn take(&self, counts: &mut Counts, hosted: &HostedAgent, caller: &Arc<str>, message: Option<Digest>) -> Slot {
        counts.total += 1;
        *counts.by_agent.entry(hosted.name.clone()).or_default() += 1;
        *counts.by_caller.entry(caller.clone()).or_default() += 1;
        if let Some(message) = message {
            *counts.by_message.entry(message).or_default() += 1;
        }
        Slot { shared: self.0.clone(), agent: hosted.name.clone(), caller: caller.clone(), message }
    }

    /// Keeps this bound's slots for the queue, until a later pass finds that nothing waits for them.
    pub(super) fn want(&self, bound: Bound) {
        self.0.counts.lock().want(bound);
    }

    /// Whether one of this caller's queued messages waits for memory.
    pub(super) fn is_memory_wanted(&self, caller: &Arc<str>) -> bool {
        self.0.counts.lock().is_memory_wanted(caller)
    }

    /// Keeps one of an agent's slots for a message that was queued while some were free.
    pub(super) fn owe(&self, agent: &Arc<str>) {
        let counts = &mut *self.0.counts.lock();
        let (owed, pass) = counts.owed.entry(agent.clone()).or_default();
        *owed += 1;
        *pass = counts.pass;
    }

    pub(super) fn begin_pass(&self) {
        self.0.counts.lock().pass += 1;
    }

    /// Gives up the slots that nothing has wanted since the pass began.
    pub(super) fn end_pass(&self) {
        let counts = &mut *self.0.counts.lock();
        counts.wanted.retain(|_, pass| *pass == counts.pass);
        counts.owed.retain(|_, (_, pass)| *pass == counts.pass);
    }

    /// Is notified when a queued message may be able to start.
    pub(super) fn news(&self) -> &Arc<Notify> {
        &self.0.news
    }

    /// Holds back an agent that has refused the message of one of its runs for `wait`.
    pub(super) fn throttle(&self, agent: &Arc<str>, wait: Duration) {
        let mut counts = self.0.counts.lock();
        let throttle = Throttle::new(Instant::now(), wait, counts.runs_of(agent).saturating_sub(1));
        counts.throttles.insert(agent.clone(), throttle);
    }

    /// Forgets the callers and agents that have no run, and the throttles that are over.
    pub fn sweep(&self) {
        let mut counts = self.0.counts.lock();
        counts.by_caller.retain(|_, count| *count > 0);
        counts.by_agent.retain(|_, count| *count > 0);
        counts.throttles.retain(|_, throttle| throttle.limit(Instant::now()).is_some());
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut counts = self.shared.counts.lock();
        counts.total -= 1;
        if let Some(count) = counts.by_agent.get_mut(&self.agent) {
            *count -= 1;
        }
        if let Some(count) = counts.by_caller.get_mut(&self.caller) {
            *count -= 1;
        }
        if let Some(message) = self.message
            && let Entry::Occupied(mut copies) = counts.by_message.entry(message)
        {
            *copies.get_mut() -= 1;
            if *copies.get() == 0 {
                copies.remove();
            }
        }
        if counts.is_wanted(&self.agent, &self.caller) || counts.is_memory_wanted(&self.caller) {
            self.shared.news.notify_one();
        }
    }
}
