//! Counts each caller's request rate, and what callers hold of the server's budgets, against the [`Limits`].
//!
//! Small amounts of memory are not counted. So they take no lock, and large ones cannot crowd them out.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{ErrorKind, ProtocolError};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    Limits, Principal,
    budget::{Budget, Holder, Reservation},
    reader::ReplyBudget,
    run::OutputBudget,
};

const SECOND: Duration = Duration::from_secs(1);
/// A body, or what a run is given, is not counted up to this size.
pub(crate) const SMALL_INPUT_BYTES: usize = 16 * 1024;
/// How long a call waits for memory while it can still be refused. Clients commonly give up after 30 seconds.
pub(crate) const BRIEF_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Quotas {
    /// For each caller, the time at which their token bucket will be full again.
    rates: Mutex<HashMap<Arc<str>, Instant>>,
    pub requests: Budget,
    pub runs: Budget,
    pub replies: Arc<ReplyBudget>,
    pub output: Arc<OutputBudget>,
    subscriptions: Budget,
    largest_input: usize,
}

pub(crate) fn rate_limited(why: String) -> ProtocolError {
    ProtocolError::new(ErrorKind::RateLimited, format!("{why}; try again shortly"))
}

/// Why a budget has refused.
pub(crate) fn no_room(budget: &Budget, unit: &str) -> String {
    format!("this server has reached the limit of {} {unit} at once, or you have reached your share", budget.limit())
}

impl Quotas {
    pub fn new(limits: &Limits) -> Self {
        Self {
            rates: Mutex::default(),
            requests: Budget::new(limits.total_request_bytes),
            runs: Budget::new(limits.total_run_bytes),
            replies: Arc::new(ReplyBudget::new(limits.total_reply_bytes)),
            output: Arc::new(OutputBudget::new(limits.total_output_bytes)),
            subscriptions: Budget::new(limits.subscriptions),
            largest_input: limits.request_bytes,
        }
    }

    /// Counts a request toward its caller's rate. A caller may use a whole second's allowance in a burst.
    pub fn count_request(&self, limits: &Limits, caller: &Principal) -> Result<(), ProtocolError> {
        let Some(rate) = limits.requests_per_second else { return Ok(()) };
        let now = Instant::now();
        let mut rates = self.rates.lock();
        let full_at = rates.entry(caller.id.clone()).or_insert(now);
        let next = now.max(*full_at) + SECOND / rate;
        if next > now + SECOND {
            return Err(rate_limited(format!("you are over the limit of {rate} requests a second")));
        }
        *full_at = next;
        Ok(())
    }

    /// Reserves the memory of a run whose message and earlier turns come to `task_bytes`. It never waits.
    pub fn try_reserve_run(&self, caller: &Arc<str>, task_bytes: usize) -> Result<Reservation, ProtocolError> {
        if task_bytes <= SMALL_INPUT_BYTES {
            return Ok(Reservation::default());
        }
        // An agent commonly copies its message twice: into a request of its own, and into that one's encoding.
        let bytes = task_bytes.saturating_add(task_bytes.min(self.largest_input).saturating_mul(2));
        let reservation = self.runs.try_reserve(&Holder::Caller(caller.clone()), bytes);
        reservation.ok_or_else(|| rate_limited(no_room(&self.runs, "bytes in running tasks")))
    }

    /// Counts a call that follows a task, and so may keep its connection for as long as the task takes.
    pub fn subscribe(&self, holder: &Holder) -> Result<Reservation, ProtocolError> {
        let reservation = self.subscriptions.try_reserve(holder, 1);
        reservation.ok_or_else(|| rate_limited(no_room(&self.subscriptions, "streams and waiting sends")))
    }

    /// Forgets the callers whose bucket is full.
    pub fn sweep(&self) {
        let now = Instant::now();
        self.rates.lock().retain(|_, full_at| *full_at > now);
    }
}
