//! The memory for output that a run is reading, such as a program's file or an upstream's event.
//!
//! Its size is often unknown until it is whole, so a reader must hold some while it waits for more.
//! Readers that have filled the budget would then wait for each other for ever. So one at a time may
//! overdraw it, which rules that deadlock out.

use std::{pin::pin, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    Server,
    budget::{Budget, Holder, Reservation},
};

/// Output up to this size is not counted.
pub(super) const SMALL_OUTPUT_BYTES: usize = 256 * 1024;
/// As it was read, as it is decoded, and as the store's row.
const COPIES: usize = 3;

/// [`Limits::total_output_bytes`](crate::Limits).
pub(crate) struct OutputBudget {
    budget: Budget,
    overdraft: Arc<Semaphore>,
}

/// Room in the server's memory for output that a run has yet to write. See [`Run::output_room`](super::Run::output_room).
pub struct OutputRoom {
    output: Arc<OutputBudget>,
    holder: Holder,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bytes: usize,
    reservation: Reservation,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl OutputBudget {
    pub fn new(limit: usize) -> Self {
        Self { budget: Budget::new(limit), overdraft: Arc::new(Semaphore::new(1)) }
    }

    /// Counts an entry and its row until they are committed. Readers wait meanwhile if that leaves no room.
    pub(super) fn count_uncommitted(&self, caller: &Arc<str>, bytes: usize) -> Reservation {
        self.budget.count(&Holder::Caller(caller.clone()), bytes.saturating_mul(2))
    }
}

impl Server {
    /// Like [`Run::output_room`](super::Run::output_room), for work in this caller's name that is no run.
    pub fn output_room(&self, caller: &Arc<str>) -> OutputRoom {
        OutputRoom::new(self.0.quotas.output.clone(), caller.clone())
    }
}

impl OutputRoom {
    pub(super) fn new(output: Arc<OutputBudget>, caller: Arc<str>) -> Self {
        Self { output, holder: Holder::Caller(caller), state: Mutex::default() }
    }

    /// Waits until there is room for this many bytes more. The first 256 KiB never wait.
    pub async fn add(&self, bytes: usize) {
        {
            let mut state = self.state.lock();
            state.bytes = state.bytes.saturating_add(bytes);
        }
        if !self.try_cover() {
            Box::pin(self.wait()).await;
        }
    }

    /// Gives all of it back, as dropping it does.
    pub fn clear(&self) {
        *self.state.lock() = State::default();
    }

    fn try_cover(&self) -> bool {
        let mut state = self.state.lock();
        if state.bytes <= SMALL_OUTPUT_BYTES || state.overdraft.is_some() {
            return true;
        }
        let budget = &self.output.budget;
        if state.reservation.amount() == 0 {
            state.reservation = budget.open(&self.holder);
        }
        let wanted = state.bytes.saturating_mul(COPIES);
        // A reader that grows on its own must leave room for others too.
        wanted <= budget.limit() / 2 && state.reservation.try_grow_to(wanted)
    }

    async fn wait(&self) {
        let budget = &self.output.budget;
        let mut turn = pin!(self.output.overdraft.clone().acquire_owned());
        let overdraft = loop {
            let freed = budget.freed();
            if self.try_cover() {
                return;
            }
            tokio::select! {
                permit = &mut turn => break permit.ok(),
                () = freed => {}
            }
        };
        self.state.lock().reservation.set(0);
        // Only uncommitted entries can pass the limit, and they need nothing to go away. Without this
        // wait, one overdraft after another would pile them up.
        loop {
            let freed = budget.freed();
            if !budget.is_overdrawn() {
                break;
            }
            freed.await;
        }
        self.state.lock().overdraft = overdraft;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    const MIB: usize = 1 << 20;

    #[tokio::test]
    async fn readers_that_fill_the_budget_with_parts_all_finish() {
        let output = Arc::new(OutputBudget::new(12 * MIB));
        let read = async |_| {
            let room = OutputRoom::new(output.clone(), "caller".into());
            for _ in 0..40 {
                room.add(MIB / 4).await;
                assert!(!output.budget.is_overdrawn());
                tokio::task::yield_now().await;
            }
        };
        join_all((0..20).map(read)).await;
        assert_eq!(output.overdraft.available_permits(), 1);
    }

    #[tokio::test]
    async fn large_output_waits_for_what_is_uncommitted_and_small_output_does_not() {
        let output = Arc::new(OutputBudget::new(MIB));
        let uncommitted = output.count_uncommitted(&"other".into(), MIB);
        let room = OutputRoom::new(output, "caller".into());
        assert!(room.add(SMALL_OUTPUT_BYTES).now_or_never().is_some());
        let mut more = pin!(room.add(1));
        assert!(more.as_mut().now_or_never().is_none());
        drop(uncommitted);
        more.await;
    }
}
