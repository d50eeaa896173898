//! Counts the runs in progress against the limits for the server, each agent and each caller.

use std::{collections::hash_map::Entry, sync::Arc};

use a2ax_proto::ProtocolError;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{Limits, Principal, agents::HostedAgent, quota::rate_limited};

/// The digest of a message's idempotency key.
type Digest = [u8; 16];

#[derive(Default)]
pub(crate) struct Slots(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    total: usize,
    by_agent: HashMap<Arc<str>, usize>,
    by_caller: HashMap<Arc<str>, usize>,
    by_message: HashMap<Digest, usize>,
}

/// The right to have one run in progress. Dropping it frees the slot.
pub(crate) struct Slot {
    counts: Arc<Mutex<Counts>>,
    agent: Arc<str>,
    caller: Arc<str>,
    message: Option<Digest>,
}

impl Slots {
    /// Takes a slot if the limits leave one.
    ///
    /// A duplicate of a `message` that holds a slot always gets one too. The store lets only one of
    /// the two run, and the other must get that run's outcome, not a refusal.
    pub(super) fn try_take(
        &self,
        limits: &Limits,
        hosted: &HostedAgent,
        caller: &Principal,
        message: Option<Digest>,
    ) -> Result<Slot, ProtocolError> {
        let mut counts = self.0.lock();
        let bounds = [
            ("you have", counts.by_caller.get(&caller.id), limits.runs_per_caller),
            ("this agent has", counts.by_agent.get(&hosted.name), hosted.max_runs()),
            ("this server has", Some(&counts.total), Some(limits.runs)),
        ];
        for (who, count, limit) in bounds {
            if let Some(limit) = limit
                && count.copied().unwrap_or(0) >= limit
                && message.is_none_or(|message| !counts.by_message.contains_key(&message))
            {
                return Err(rate_limited(format!("{who} reached the limit of {limit} runs at once")));
            }
        }
        Ok(self.take(&mut counts, hosted, caller, message))
    }

    /// Takes a slot whatever the limits, for work that was accepted earlier and must not be lost.
    pub(super) fn force_take(&self, hosted: &HostedAgent, caller: &Principal) -> Slot {
        self.take(&mut self.0.lock(), hosted, caller, None)
    }

    fn take(&self, counts: &mut Counts, hosted: &HostedAgent, caller: &Principal, message: Option<Digest>) -> Slot {
        counts.total += 1;
        *counts.by_agent.entry(hosted.name.clone()).or_default() += 1;
        *counts.by_caller.entry(caller.id.clone()).or_default() += 1;
        if let Some(message) = message {
            *counts.by_message.entry(message).or_default() += 1;
        }
        Slot { counts: self.0.clone(), agent: hosted.name.clone(), caller: caller.id.clone(), message }
    }

    /// Forgets the callers and agents that have no run.
    pub fn sweep(&self) {
        let mut counts = self.0.lock();
        counts.by_caller.retain(|_, count| *count > 0);
        counts.by_agent.retain(|_, count| *count > 0);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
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
    }
}
