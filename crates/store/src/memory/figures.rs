//! [`Statistics`] in memory.

use std::{collections::BTreeMap, sync::Arc};

use a2ax_proto::Timestamp;
use foldhash::HashMap;

use super::Memory;
use crate::{Figures, FiguresQuery, FiguresReport, Grain, Scope, Statistics, StoreFuture, figures::Ending};

/// How many sums of a scope and a slot are kept of each grain. Beyond that, its oldest slot goes.
const MAX_SUMS: usize = 20_000;

#[derive(Default)]
pub(super) struct Sums {
    totals: BTreeMap<Arc<str>, Figures>,
    grains: BTreeMap<Grain, Slots>,
}

type Slots = BTreeMap<i64, HashMap<Scope, Figures>>;

impl Sums {
    pub fn add(&mut self, scope: &Scope, ending: &Ending) {
        self.totals.entry(scope.agent.clone()).or_default().add(&ending.figures);
        for (grain, slot) in ending.slots() {
            let slots = self.grains.entry(grain).or_default();
            slots.entry(slot).or_default().entry(scope.clone()).or_default().add(&ending.figures);
            if slots.values().map(HashMap::len).sum::<usize>() > MAX_SUMS {
                slots.pop_first();
            }
        }
    }

    pub fn purge(&mut self, tasks_before: Option<Timestamp>) {
        for (grain, slots) in &mut self.grains {
            *slots = slots.split_off(&grain.first_kept(tasks_before));
        }
    }
}

impl Statistics for Memory {
    fn figures(&self, query: FiguresQuery) -> StoreFuture<'_, FiguresReport> {
        self.with(|state| {
            let mut report = FiguresReport::default();
            let slots = state.sums.grains.get(&query.grain).into_iter().flat_map(|slots| slots.range(query.since..));
            for (slot, scopes) in slots {
                for (scope, figures) in scopes.iter().filter(|(scope, _)| scope.agent == query.agent) {
                    report.add(&query, scope, *slot, figures);
                }
            }
            Ok(report)
        })
    }

    fn totals(&self) -> StoreFuture<'_, BTreeMap<Arc<str>, Figures>> {
        self.with(|state| Ok(state.sums.totals.clone()))
    }
}
