//! Keeps the cards of a hub's upstream agents fresh, and notices when one goes down or comes back.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_client::{
    Backoff,
    health::{AgentState, AgentStatus},
};
use futures_util::future::join_all;
use tokio::{
    sync::watch,
    time::{Instant, timeout, timeout_at},
};

use crate::{Forwarder, Roster, forward::Address, hub::Shared, metrics::Metrics};

/// How long a start or a reload waits for cards. An agent that is slower gets its card later.
const CARD_WAIT: Duration = Duration::from_secs(3);
const REFRESH_EVERY: Duration = Duration::from_secs(30);
/// An address that is down is tried after this long, and then ever less often, up to [`REFRESH_EVERY`].
const FIRST_RETRY: Duration = Duration::from_secs(2);

/// Reads the card of each upstream in a roster that is about to be served.
pub(crate) async fn read_all(roster: &Roster, metrics: &Metrics) {
    let mut addresses = Vec::new();
    for (agent, member) in &roster.members {
        if let Some(forwarder) = &member.forwarder {
            addresses.extend(forwarder.addresses().iter().map(|address| (agent, forwarder, address.clone())));
        }
    }
    let reads = addresses.iter().map(async |(agent, forwarder, address)| {
        let mut reader = CardReader::new(agent, forwarder, address, metrics);
        timeout(CARD_WAIT, reader.refresh()).await.ok();
        reader.report();
    });
    join_all(reads).await;
}

/// Reads an upstream's card again and again, and has the server take each change.
pub(crate) async fn keep_fresh(hub: Weak<Shared>, roster: Weak<Roster>, agent: Arc<str>, forwarder: Forwarder) {
    let Some(metrics) = hub.upgrade().map(|hub| hub.metrics.clone()) else { return };
    let addresses = forwarder.addresses();
    let readers = addresses.iter().map(|address| {
        let reader = CardReader::new(&agent, &forwarder, address, &metrics);
        reader.read_for_ever(&hub, &roster, &agent)
    });
    join_all(readers).await;
}

/// Reads the card at one address.
struct CardReader<'a> {
    agent: &'a str,
    forwarder: &'a Forwarder,
    address: &'a Address,
    metrics: &'a Metrics,
    /// Calls change the address's health too, and the metric must not wait for the next read.
    changes: watch::Receiver<AgentStatus>,
    retries: Backoff,
    /// Whether the log last said that the address is down, so that only changes are logged.
    was_down: bool,
}

impl<'a> CardReader<'a> {
    fn new(agent: &'a str, forwarder: &'a Forwarder, address: &'a Address, metrics: &'a Metrics) -> Self {
        Self {
            agent,
            forwarder,
            address,
            metrics,
            changes: address.health.subscribe(),
            retries: Backoff::doubling(FIRST_RETRY, REFRESH_EVERY),
            was_down: address.health.state() == AgentState::Closed,
        }
    }

    async fn read_for_ever(mut self, hub: &Weak<Shared>, roster: &Weak<Roster>, agent: &Arc<str>) {
        loop {
            self.wait_until_due().await;
            if self.refresh().await {
                let Some(hub) = hub.upgrade() else { return };
                hub.reinstall(roster, agent);
            }
            self.report();
        }
    }

    async fn wait_until_due(&mut self) {
        let mut due = Instant::now();
        if self.address.is_up() {
            self.retries.reset();
            due += REFRESH_EVERY;
        } else {
            due += self.retries.next_delay();
        }
        while let Ok(Ok(())) = timeout_at(due, self.changes.changed()).await {
            self.report();
            if !self.address.is_up() {
                due = due.min(Instant::now() + FIRST_RETRY);
            }
        }
    }

    /// Reads the card, and says whether the one to serve has changed. The error is in the address's health.
    async fn refresh(&mut self) -> bool {
        // Boxed, so that a reader that only waits stays small.
        Box::pin(self.forwarder.refresh_at(self.address)).await.unwrap_or(false)
    }

    /// Brings the metric and the log up to date.
    fn report(&mut self) {
        let status = self.changes.borrow_and_update().clone();
        self.metrics.set_upstream_up(self.agent, self.forwarder.is_reachable());
        let is_down = status.state == AgentState::Closed;
        let address = &*self.address.id;
        match (self.was_down, is_down) {
            (false, true) => {
                tracing::warn!(agent = self.agent, address, cause = status.last_error, "the agent is down");
            }
            (true, false) => tracing::info!(agent = self.agent, address, "the agent is up"),
            _ => {}
        }
        self.was_down = is_down;
    }
}
