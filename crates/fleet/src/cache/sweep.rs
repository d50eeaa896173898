//! Keeps the cache within its limits. It runs within other calls, so it needs no task of its own.

use std::{sync::Arc, time::Duration};

use a2ax_client::rt::Instant;

use super::{Cache, Slot, slot::SlotState};

const SWEEP_EVERY: Duration = Duration::from_secs(10);

/// The next sweep is due once the cache is over `bytes`, or at `time`.
pub(super) struct NextSweep {
    pub bytes: usize,
    pub time: Instant,
}

impl Cache {
    pub(super) fn sweep_if_due(&self) {
        // If the lock is taken, another thread is sweeping.
        let Some(mut next) = self.inner.next_sweep.try_lock() else { return };
        if self.bytes() <= next.bytes && Instant::now() < next.time {
            return;
        }
        // Going somewhat below the limit spreads the cost of a sweep over many writes.
        let limit = self.inner.limits.max_bytes;
        let margin = limit / 8;
        let target = if self.bytes() > limit { limit - margin } else { limit };
        self.drop_unheld(target);
        self.evict_held(target);
        // What is left over the limit cannot be evicted, and sweeping on every write would not help.
        next.bytes = if self.bytes() > limit { self.bytes().saturating_add(margin) } else { limit };
        next.time = Instant::now() + SWEEP_EVERY.min(self.inner.limits.keep_unused);
    }

    /// Removes the slots that nobody holds, least recently used first, while they are too old or
    /// the cache is over `target`.
    fn drop_unheld(&self, target: usize) {
        let mut slots = self.inner.slots.lock();
        let mut unheld = Vec::new();
        for (key, slot) in slots.iter() {
            let mut state = slot.state.lock();
            if Arc::strong_count(slot) == 1 {
                unheld.push((state.used_at, key.clone()));
            } else {
                state.used_at = Instant::now();
            }
        }
        unheld.sort_unstable_by_key(|(used_at, _)| *used_at);
        for (used_at, key) in unheld {
            if self.bytes() <= target && used_at.elapsed() < self.inner.limits.keep_unused {
                break;
            }
            if let Some(slot) = slots.remove(&key) {
                self.change(&slot, SlotState::clear);
            }
        }
    }

    /// Evicts artifacts until the cache is within `target`. Those that still grow go last, as
    /// someone is likely to be reading them.
    fn evict_held(&self, target: usize) {
        if self.bytes() <= target {
            return;
        }
        let mut slots: Vec<_> = self.inner.slots.lock().values().cloned().collect();
        slots.sort_by_cached_key(|slot| slot.state.lock().confirmed_at);
        for slot in slots.iter().take_while(|_| self.bytes() > target) {
            self.evict_finished_artifacts(slot);
        }
        for slot in slots.iter().take_while(|_| self.bytes() > target) {
            self.evict(slot, None);
        }
    }

    fn evict_finished_artifacts(&self, slot: &Slot) {
        self.change(slot, |state| {
            let Some(entry) = state.task_mut() else { return };
            let is_settled = entry.task.status.state.is_settled();
            entry.evict(|_, meta| is_settled || meta.whole);
        });
    }
}
