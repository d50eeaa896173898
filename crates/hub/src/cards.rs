//! Keeps the cards of a hub's upstream agents fresh, and notices when one goes down or comes back.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_client::health::AgentState;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::{Forwarder, Roster, forward::refusal::for_log, hub::Shared, metrics::Metrics};

/// How long a start or a reload waits for cards. An agent that is slower gets its card later.
const CARD_WAIT: Duration = Duration::from_secs(3);
const REFRESH_EVERY: Duration = Duration::from_secs(30);
const RETRY_EVERY: Duration = Duration::from_secs(2);

/// Reads the card of each upstream in a roster that is about to be served.
pub(crate) async fn read_all(roster: &Roster, metrics: &Metrics) {
    let upstreams = roster.members.iter().filter_map(|(name, member)| Some((name, member.forwarder.as_ref()?)));
    let reads = upstreams.map(async |(agent, forwarder)| {
        let mut reader = CardReader::new(agent, forwarder, metrics);
        timeout(CARD_WAIT, reader.refresh()).await.ok();
    });
    join_all(reads).await;
}

/// Reads an upstream's card again and again, and has the server take each change.
pub(crate) async fn keep_fresh(hub: Weak<Shared>, roster: Weak<Roster>, agent: Arc<str>, forwarder: Forwarder) {
    let Some(metrics) = hub.upgrade().map(|hub| hub.metrics.clone()) else { return };
    let mut reader = CardReader::new(&agent, &forwarder, &metrics);
    loop {
        sleep(if reader.was_up == Some(true) { REFRESH_EVERY } else { RETRY_EVERY }).await;
        let has_changed = reader.refresh().await;
        if has_changed {
            let Some(hub) = hub.upgrade() else { return };
            hub.reinstall(&roster, &agent);
        }
    }
}

struct CardReader<'a> {
    agent: &'a str,
    forwarder: &'a Forwarder,
    metrics: &'a Metrics,
    /// Whether the last read worked, so that only changes are logged. `None` until one has finished.
    was_up: Option<bool>,
}

impl<'a> CardReader<'a> {
    fn new(agent: &'a str, forwarder: &'a Forwarder, metrics: &'a Metrics) -> Self {
        let was_up = match forwarder.health.state() {
            AgentState::Ready => Some(true),
            AgentState::Closed => Some(false),
            _ => None,
        };
        Self { agent, forwarder, metrics, was_up }
    }

    /// Reads the card, and says whether it has changed. One that cannot be read has not.
    async fn refresh(&mut self) -> bool {
        let read = self.forwarder.refresh().await;
        let is_up = read.is_ok();
        self.metrics.set_upstream_up(self.agent, is_up);
        match (&read, self.was_up) {
            (Err(error), None | Some(true)) => {
                tracing::warn!(agent = self.agent, cause = for_log(error), "the agent is down");
            }
            (Ok(_), Some(false)) => tracing::info!(agent = self.agent, "the agent is up"),
            _ => {}
        }
        self.was_up = Some(is_up);
        read.unwrap_or(false)
    }
}
