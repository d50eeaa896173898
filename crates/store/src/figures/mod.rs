//! The job of keeping what agents' tasks came to, over time and by caller.
//!
//! The commit that saves a task's final [document](crate::search) adds its [`Figures`] to its agent's total, and
//! to one slot of each [`Grain`]. So a task counts once, and a chart reads a few sums however many tasks there are.

mod sums;

use std::{collections::BTreeMap, sync::Arc};

use a2ax_proto::Timestamp;
pub use sums::{Figures, Timing};

use crate::{Owners, Scope, StoreFuture, store::Sealed};

/// Sums up the tasks and direct replies that have ended, as far as [`index_next`](crate::index_next) has come.
pub trait Statistics: Sealed {
    /// One agent's recent figures. It looks across scopes, so its caller must check who may see them.
    fn figures(&self, query: FiguresQuery) -> StoreFuture<'_, FiguresReport>;

    /// Each agent's figures of all time. Retention takes nothing from them.
    fn totals(&self) -> StoreFuture<'_, BTreeMap<Arc<str>, Figures>>;
}

/// The length of a slot of time. Slots begin at its multiples since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grain {
    /// Kept for two hours.
    Minute,
    /// Kept for eight days.
    Hour,
    /// Kept for 31 days.
    Day,
}

impl Grain {
    pub(crate) const ALL: [Self; 3] = [Self::Minute, Self::Hour, Self::Day];

    /// The length.
    pub fn seconds(self) -> i64 {
        match self {
            Self::Minute => 60,
            Self::Hour => 3600,
            Self::Day => 86_400,
        }
    }

    /// The start of the slot that holds a time, in seconds since the Unix epoch.
    pub(crate) fn slot_of(self, time: Timestamp) -> i64 {
        time.as_second().div_euclid(self.seconds()) * self.seconds()
    }

    /// The first slot to keep now. Slots name callers, so one goes once retention has removed all its tasks.
    pub(crate) fn first_kept(self, tasks_before: Option<Timestamp>) -> i64 {
        let slots = match self {
            Self::Minute => 120,
            Self::Hour => 8 * 24,
            Self::Day => 31,
        };
        let by_age = self.slot_of(Timestamp::now()) - slots * self.seconds();
        tasks_before.map_or(by_age, |before| by_age.max(self.slot_of(before)))
    }
}

/// Which figures to read.
#[derive(Clone, Debug)]
pub struct FiguresQuery {
    /// Whose tasks.
    pub agent: Arc<str>,
    /// Only those of these scopes.
    pub owners: Owners,
    /// In slots of this length.
    pub grain: Grain,
    /// From the slot that begins at this second since the Unix epoch.
    pub since: i64,
}

/// The same figures, summed in two ways.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FiguresReport {
    /// By the second at which their slot begins. Empty slots are left out.
    pub by_slot: BTreeMap<i64, Figures>,
    /// By their tasks' caller.
    pub by_caller: BTreeMap<Arc<str>, Figures>,
}

impl FiguresReport {
    /// Adds a stored slot, if it is of one of the query's owners.
    pub(crate) fn add(&mut self, query: &FiguresQuery, scope: &Scope, slot: i64, figures: &Figures) {
        if query.owners.include(scope) {
            self.by_slot.entry(slot).or_default().add(figures);
            self.by_caller.entry(scope.caller.clone()).or_default().add(figures);
        }
    }
}

/// What one task adds to the figures.
pub(crate) struct Ending {
    pub at: Timestamp,
    pub figures: Figures,
}

impl Ending {
    /// The slots that it counts in. An old task, as after an upgrade, counts only in the total.
    pub fn slots(&self) -> impl Iterator<Item = (Grain, i64)> {
        let slots = Grain::ALL.into_iter().map(|grain| (grain, grain.slot_of(self.at)));
        slots.filter(|(grain, slot)| *slot >= grain.first_kept(None))
    }
}
