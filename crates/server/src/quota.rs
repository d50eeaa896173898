//! Counts runs, requests and buffered bytes against the [`Limits`].

use std::{
    collections::hash_map::Entry,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use a2ax_proto::{ErrorKind, ProtocolError};
use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Limits, Principal, agents::HostedAgent, slices::SLICE_BYTES};

const SECOND: Duration = Duration::from_secs(1);

type Digest = [u8; 16];

#[derive(Default)]
pub(crate) struct Quotas {
    runs: Arc<Mutex<Runs>>,
    /// When each caller's allowance will be whole again.
    rates: Mutex<HashMap<Arc<str>, Instant>>,
    buffered: Arc<AtomicUsize>,
    unsent: Arc<AtomicUsize>,
}

#[derive(Default)]
struct Runs {
    total: usize,
    by_agent: HashMap<Arc<str>, usize>,
    by_caller: HashMap<Arc<str>, usize>,
    by_message: HashMap<Digest, usize>,
}

/// A run's place in the counts.
pub(crate) struct Slot {
    runs: Arc<Mutex<Runs>>,
    agent: Arc<str>,
    caller: Arc<str>,
    message: Option<Digest>,
}

/// A body's share of [`Limits::total_request_bytes`] or [`Limits::total_reply_bytes`].
pub(crate) struct ByteReservation {
    buffered: Arc<AtomicUsize>,
    bytes: usize,
}

struct Unsent {
    bytes: Vec<u8>,
    _share: ByteReservation,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn busy(why: String) -> ProtocolError {
    ProtocolError::new(ErrorKind::RateLimited, format!("{why}; try again shortly"))
}

impl Quotas {
    /// Counts a request. A caller may use a whole second's allowance at once.
    pub fn request(&self, limits: &Limits, caller: &Principal) -> Result<(), ProtocolError> {
        let Some(rate) = limits.requests_per_second else { return Ok(()) };
        let (now, mut rates) = (Instant::now(), self.rates.lock());
        let whole_at = rates.entry(caller.id.clone()).or_insert(now);
        let next = now.max(*whole_at) + SECOND / rate;
        if next > now + SECOND {
            return Err(busy(format!("you are over the limit of {rate} requests a second")));
        }
        *whole_at = next;
        Ok(())
    }

    /// Takes a place for a run, if the limits leave one. A repeat of a `message` that has a place
    /// always gets one: the store lets only one of the two run, and the other is owed its outcome.
    pub fn run(
        &self,
        limits: &Limits,
        hosted: &HostedAgent,
        caller: &Principal,
        message: Option<Digest>,
    ) -> Result<Slot, ProtocolError> {
        let mut runs = self.runs.lock();
        let counts = [
            ("you have", runs.by_caller.get(&caller.id), limits.runs_per_caller),
            ("this agent has", runs.by_agent.get(&hosted.name), hosted.options.max_runs),
            ("this server has", Some(&runs.total), Some(limits.runs)),
        ];
        for (who, count, limit) in counts {
            if let Some(limit) = limit.filter(|limit| count.unwrap_or(&0) >= limit)
                && message.is_none_or(|message| !runs.by_message.contains_key(&message))
            {
                return Err(busy(format!("{who} reached the limit of {limit} runs at once")));
            }
        }
        Ok(self.take(&mut runs, hosted, caller, message))
    }

    /// Takes a place for a run that was admitted before a restart.
    pub fn resumed_run(&self, hosted: &HostedAgent, caller: &Principal) -> Slot {
        self.take(&mut self.runs.lock(), hosted, caller, None)
    }

    fn take(&self, runs: &mut Runs, hosted: &HostedAgent, caller: &Principal, message: Option<Digest>) -> Slot {
        runs.total += 1;
        message.into_iter().for_each(|message| *runs.by_message.entry(message).or_default() += 1);
        *runs.by_agent.entry(hosted.name.clone()).or_default() += 1;
        *runs.by_caller.entry(caller.id.clone()).or_default() += 1;
        Slot { runs: self.runs.clone(), agent: hosted.name.clone(), caller: caller.id.clone(), message }
    }

    pub fn share(&self) -> ByteReservation {
        ByteReservation { buffered: self.buffered.clone(), bytes: 0 }
    }

    /// Counts a large reply for as long as its bytes live. One on its own always fits, so that no task
    /// is too large to read. The refusal is not a 429, which would say that nothing has run.
    pub fn reply(&self, limits: &Limits, bytes: Vec<u8>) -> Result<Bytes, ProtocolError> {
        if bytes.len() <= SLICE_BYTES {
            return Ok(bytes.into());
        }
        let (limit, others) = (limits.total_reply_bytes, self.unsent.fetch_add(bytes.len(), Relaxed));
        let share = ByteReservation { buffered: self.unsent.clone(), bytes: bytes.len() };
        if others > 0 && others + bytes.len() > limit {
            let why =
                format!("this server has reached the limit of {limit} bytes in replies at once; try again shortly");
            return Err(ProtocolError::new(ErrorKind::Unavailable, why));
        }
        Ok(Bytes::from_owner(Unsent { bytes, _share: share }))
    }

    /// Forgets the callers who have gone quiet.
    pub fn sweep(&self) {
        let now = Instant::now();
        self.rates.lock().retain(|_, whole_at| *whole_at > now);
        let mut runs = self.runs.lock();
        runs.by_caller.retain(|_, count| *count > 0);
        runs.by_agent.retain(|_, count| *count > 0);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Runs { total, by_agent, by_caller, by_message } = &mut *self.runs.lock();
        let counts = [Some(total), by_agent.get_mut(&self.agent), by_caller.get_mut(&self.caller)];
        counts.into_iter().flatten().for_each(|count| *count -= 1);
        if let Some(Entry::Occupied(mut copies)) = self.message.map(|message| by_message.entry(message)) {
            *copies.get_mut() -= 1;
            if *copies.get() == 0 {
                copies.remove();
            }
        }
    }
}

impl ByteReservation {
    pub fn grow_to(&mut self, bytes: usize, limits: &Limits) -> Result<(), ProtocolError> {
        let more = bytes - std::mem::replace(&mut self.bytes, bytes);
        let limit = limits.total_request_bytes;
        if self.buffered.fetch_add(more, Relaxed) + more > limit {
            return Err(busy(format!("this server has reached the limit of {limit} bytes in requests at once")));
        }
        Ok(())
    }
}

impl Drop for ByteReservation {
    fn drop(&mut self) {
        self.buffered.fetch_sub(self.bytes, Relaxed);
    }
}
