//! Keeps the cache within its limits. It runs within other calls, so it needs no task of its own.

use std::{sync::Arc, time::Duration};

use a2ax_client::rt::Instant;

use super::{Cache, entry::ArtifactMeta, slot::SlotState};

const SWEEP_EVERY: Duration = Duration::from_secs(10);

impl Cache {
    pub(super) fn sweep_if_due(&self) {
        let Some(mut due) = self.inner.sweep_at.try_lock() else { return };
        if self.bytes() <= due.0 && Instant::now() < due.1 {
            return;
        }
        // Going somewhat below the limit spreads the cost of a sweep over many writes.
        let (limit, margin) = (self.inner.limits.max_bytes, self.inner.limits.max_bytes / 8);
        let target = if self.bytes() > limit { limit - margin } else { limit };
        self.drop_unheld(target);
        self.evict_held(target);
        // What is left over the limit cannot be evicted, and sweeping on every write would not help.
        let at_bytes = if self.bytes() > limit { self.bytes().saturating_add(margin) } else { limit };
        *due = (at_bytes, Instant::now() + SWEEP_EVERY.min(self.inner.limits.keep_unused));
    }

    /// The least recently used first.
    fn drop_unheld(&self, target: usize) {
        let mut slots = self.inner.slots.lock();
        let mut unheld = Vec::new();
        for (key, slot) in slots.iter() {
            let mut state = slot.state.lock();
            match Arc::strong_count(slot) {
                1 => unheld.push((state.used_at, key.clone())),
                _ => state.used_at = Instant::now(),
            }
        }
        unheld.sort_unstable_by_key(|(used_at, _)| *used_at);
        for (used_at, key) in unheld {
            if self.bytes() <= target && used_at.elapsed() < self.inner.limits.keep_unused {
                break;
            }
            slots.remove(&key).iter().for_each(|slot| self.change(slot, SlotState::clear));
        }
    }

    /// Artifacts that still grow go last, as someone is likely to be reading them.
    fn evict_held(&self, target: usize) {
        if self.bytes() <= target {
            return;
        }
        let mut slots: Vec<_> = self.inner.slots.lock().values().cloned().collect();
        slots.sort_by_cached_key(|slot| slot.state.lock().confirmed.0);
        for growing_too in [false, true] {
            for slot in slots.iter().take_while(|_| self.bytes() > target) {
                self.change(slot, |state| {
                    let Some(entry) = state.task_mut() else { return };
                    let settled = entry.task.status.state.is_settled();
                    entry.evict(|_, meta: &ArtifactMeta| growing_too || settled || meta.whole);
                });
            }
        }
    }
}
