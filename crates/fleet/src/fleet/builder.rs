//! A fleet's settings, and their defaults.

use std::{sync::Arc, time::Duration};

use a2ax_client::{Client, ClientBuilder, rt, watch::WatchOptions};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use super::{Fleet, Shared};
#[cfg(feature = "x402")]
use crate::x402::Payer;
use crate::{
    AuditEntry, Cache, Decision, Error, Ledger, MemoryLedger, Policy, Timeline,
    approvals::{AuditSink, Broker},
};

/// The settings of a [`Fleet`].
#[must_use]
pub struct FleetBuilder {
    agents: Vec<(String, ClientBuilder)>,
    cache: Cache,
    ledger: Arc<dyn Ledger>,
    policy: Box<dyn Policy>,
    approvals_expire: Option<Duration>,
    sinks: Vec<AuditSink>,
    #[cfg(feature = "x402")]
    payer: Option<Arc<dyn Payer>>,
    watching: WatchOptions,
    max_streams: usize,
    timeline: Timeline,
    logs_wire: bool,
    revalidate_every: Option<Duration>,
}

impl FleetBuilder {
    pub(super) fn new() -> Self {
        Self {
            agents: Vec::new(),
            cache: Cache::default(),
            ledger: Arc::new(MemoryLedger::default()),
            policy: Box::new(|_| async { Decision::Ask }),
            approvals_expire: None,
            sinks: Vec::new(),
            #[cfg(feature = "x402")]
            payer: None,
            watching: WatchOptions { patience: Duration::from_secs(120), ..WatchOptions::default() },
            max_streams: 256,
            timeline: Timeline::new(500),
            logs_wire: false,
            revalidate_every: None,
        }
    }

    /// Adds an agent at this address.
    pub fn agent(self, name: &str, address: &str) -> Self {
        self.client(name, Client::builder(address))
    }

    /// Adds an agent with its own credentials, retries, interceptors or other client settings.
    pub fn client(mut self, name: &str, client: ClientBuilder) -> Self {
        self.agents.push((name.to_owned(), client));
        self
    }

    /// Uses this cache. Fleets that share one each need a [partition](Cache::partition) of it.
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache, ..self }
    }

    /// Keeps sent tasks, approvals and the audit here, in place of memory. After a restart, call
    /// [`Fleet::recover`].
    pub fn ledger(self, ledger: impl Ledger) -> Self {
        self.shared_ledger(Arc::new(ledger))
    }

    /// The same, for a ledger that something else uses too.
    pub fn shared_ledger(self, ledger: Arc<dyn Ledger>) -> Self {
        Self { ledger, ..self }
    }

    /// Decides each pause and payment first. Without one, a person is always asked.
    pub fn policy(self, policy: impl Policy) -> Self {
        Self { policy: Box::new(policy), ..self }
    }

    /// Denies a prompt that nobody has decided within this time. Otherwise it waits.
    pub fn approvals_expire(self, after: Duration) -> Self {
        Self { approvals_expire: Some(after), ..self }
    }

    /// Also hands each audit entry to `sink`, once it is in the ledger. Its `seq` is 0 there.
    pub fn on_audit(mut self, sink: impl Fn(&AuditEntry) + Send + Sync + 'static) -> Self {
        self.sinks.push(Box::new(sink));
        self
    }

    /// Turns x402 challenges into approvals. Once one is approved, `payer` may give a payment.
    #[cfg(feature = "x402")]
    pub fn payments(self, payer: impl Payer) -> Self {
        Self { payer: Some(Arc::new(payer)), ..self }
    }

    /// Changes how tasks are watched. A fleet rides out an outage of two minutes by default, and
    /// always watches through pauses.
    pub fn watching(mut self, change: impl FnOnce(&mut WatchOptions)) -> Self {
        change(&mut self.watching);
        self
    }

    /// How many tasks of one agent are streamed at once; the rest are polled. 256, since over
    /// HTTP/1.1 each stream is a connection.
    pub fn max_streams(self, max_streams: usize) -> Self {
        Self { max_streams, ..self }
    }

    /// Records to this timeline, in place of a new one of 500 entries.
    pub fn timeline(self, timeline: Timeline) -> Self {
        Self { timeline, ..self }
    }

    /// Also puts a summary of each HTTP request and reply on the timeline.
    pub fn wire_log(self) -> Self {
        Self { logs_wire: true, ..self }
    }

    /// Calls [`Fleet::revalidate`] this often.
    pub fn revalidate_every(self, interval: Duration) -> Self {
        Self { revalidate_every: Some(interval), ..self }
    }

    /// Checks the settings. No agent is called yet.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] outside a Tokio runtime, and [`Error::Call`] if an agent's address or other settings are wrong.
    pub fn build(self) -> Result<Fleet, Error> {
        let runtime = rt::Runtime::current().ok_or(Error::Setting("a fleet must be built inside a Tokio runtime"))?;
        let (alive, closed) = watch::channel(());
        let broker = Broker::new(self.ledger, self.policy, self.approvals_expire, self.sinks, self.timeline.clone());
        let shared = Shared {
            agents: RwLock::default(),
            actors: Mutex::default(),
            cache: self.cache,
            broker: Arc::new(broker),
            #[cfg(feature = "x402")]
            payer: self.payer,
            watching: self.watching,
            max_streams: self.max_streams,
            timeline: self.timeline,
            logs_wire: self.logs_wire,
            runtime,
            closed,
        };
        let fleet = Fleet { shared: Arc::new(shared), _alive: Arc::new(alive) };
        for (name, client) in self.agents {
            fleet.add(&name, client)?;
        }
        if let Some(interval) = self.revalidate_every {
            let shared = fleet.shared.clone();
            fleet.shared.spawn(async move {
                loop {
                    rt::sleep(interval).await;
                    shared.revalidate().await;
                }
            });
        }
        Ok(fleet)
    }
}
