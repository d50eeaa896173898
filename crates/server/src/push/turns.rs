//! Which callers have had their turn at the push senders. Pure.
//!
//! Webhooks are served in the order in which they fell due. While more are due than there are senders, that
//! would put everyone behind one caller's backlog, so the others then go first.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use tokio::time::Instant;

use super::AT_ONCE;

/// A search for other callers' webhooks that finds too few has read the whole backlog. The next one waits this
/// many times as long as that took.
const PAUSE_PER_SEARCH: u32 = 10;

#[derive(Default)]
pub(super) struct Turns {
    /// Whether webhooks may be waiting for a sender.
    pub is_behind: bool,
    /// Whose the last turns were.
    recent: VecDeque<Arc<str>>,
    next_search: Option<Instant>,
}

impl Turns {
    /// The callers who should let the others go first now.
    pub fn passed_over(&self, now: Instant) -> Vec<Arc<str>> {
        if !self.is_behind || self.next_search.is_some_and(|next| now < next) {
            return Vec::new();
        }
        let mut turns = HashMap::<&Arc<str>, usize>::new();
        for caller in &self.recent {
            *turns.entry(caller).or_default() += 1;
        }
        // One share is kept for a caller who has had no turn yet.
        let share = (AT_ONCE / (turns.len() + 1)).max(2);
        turns.into_iter().filter(|(_, turns)| *turns >= share).map(|(caller, _)| caller.clone()).collect()
    }

    pub fn note_turn(&mut self, caller: Arc<str>) {
        if self.recent.len() == AT_ONCE {
            self.recent.pop_front();
        }
        self.recent.push_back(caller);
    }

    pub fn note_short_search(&mut self, began: Instant, now: Instant) {
        self.next_search = Some(now + (now - began) * PAUSE_PER_SEARCH);
    }
}
