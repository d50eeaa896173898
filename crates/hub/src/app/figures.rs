//! The topic of an agent's figures, over the tasks that a user may see.

use std::{cmp::Reverse, time::Duration};

use a2ax_proto::{ProtocolError, Timestamp};
use a2ax_store::{Figures, FiguresQuery, Grain, Timing};

use super::{
    search::given,
    wire::{self, AgentFigures, Bucket, CallerFigures, FiguresFilter, FiguresWindow, Spread},
};
use crate::{Hub, HubUser, inbox::store_failure};

const MAX_CALLERS: usize = 50;

/// The grain that a window is read in, how many slots of that make a bucket, and the number of buckets.
fn layout(window: FiguresWindow) -> (Grain, i64, i64) {
    match window {
        FiguresWindow::Hour => (Grain::Minute, 1, 60),
        FiguresWindow::Day => (Grain::Hour, 1, 24),
        FiguresWindow::Week => (Grain::Hour, 6, 28),
        FiguresWindow::Month => (Grain::Day, 1, 30),
    }
}

pub async fn read(hub: &Hub, user: &HubUser, filter: &FiguresFilter) -> Result<AgentFigures, ProtocolError> {
    let (grain, slots, count) = layout(filter.window.unwrap_or(FiguresWindow::Day));
    let bucket_seconds = grain.seconds() * slots;
    let since = (Timestamp::now().as_second() / bucket_seconds + 1 - count) * bucket_seconds;
    let owners = user.owners(Some(&filter.agent), given(&filter.caller), None);
    let query = FiguresQuery { agent: filter.agent.as_str().into(), owners, grain, since };
    let report = hub.store().figures(query).await.map_err(store_failure)?;

    let mut total = Figures::default();
    let mut buckets = Vec::new();
    for start in (0..count).map(|index| since + index * bucket_seconds) {
        let mut figures = Figures::default();
        for (_, of_slot) in report.by_slot.range(start..start + bucket_seconds) {
            figures.add(of_slot);
        }
        total.add(&figures);
        let at = Timestamp::from_second(start).unwrap_or_default().to_string();
        buckets.push(Bucket { id: start, at, figures: to_wire(&figures) });
    }
    let mut callers = if user.operator { Vec::from_iter(&report.by_caller) } else { Vec::new() };
    callers.sort_by_key(|(_, figures)| Reverse(figures.tasks()));
    let busiest = callers.iter().take(MAX_CALLERS);
    Ok(AgentFigures {
        bucket_seconds,
        buckets,
        total: to_wire(&total),
        callers: busiest
            .map(|(name, figures)| CallerFigures { id: name.to_string(), figures: to_wire(figures) })
            .collect(),
        more_callers: callers.len() > MAX_CALLERS,
        indexing: hub.store().has_backlog().await.map_err(store_failure)?,
    })
}

fn to_wire(figures: &Figures) -> wire::Figures {
    let millis = |time: Duration| (time.as_secs_f64() * 1000.0).round() as u64;
    let spread = |timing| {
        Some(Spread { p50: millis(figures.percentile(timing, 50)?), p95: millis(figures.percentile(timing, 95)?) })
    };
    wire::Figures {
        tasks: figures.tasks(),
        failed: figures.failed(),
        tokens: figures.tokens().map(Into::into),
        queue_wait: spread(Timing::QueueWait),
        first_text: spread(Timing::FirstText),
        duration: spread(Timing::Duration),
    }
}
