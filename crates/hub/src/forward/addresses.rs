//! An upstream's addresses: which one a task is at, and which one gets a new conversation.

use std::{collections::HashMap, sync::Arc, time::Duration};

use a2ax_client::{
    Client,
    health::{AgentState, AgentStatus},
};
use a2ax_proto::{Message, Timestamp};
use parking_lot::{Mutex, RwLock};

use super::{
    address::Address,
    checkpoint::UpstreamCheckpoint,
    identity::{CallerVoucher, Identity},
};

/// For how long replicas of a hub may have different lists.
const LONGEST_ROLLOUT: Duration = Duration::from_secs(3600);

/// Never empty. Clones share the list, so that a reload reaches running tasks too.
#[derive(Clone, Debug)]
pub(super) struct Addresses {
    list: Arc<RwLock<Arc<[Arc<Address>]>>>,
    listed_at: Arc<RwLock<Timestamp>>,
    load: Arc<Mutex<Load>>,
    /// How the agent at all of them learns who called.
    identity: Arc<RwLock<Option<Identity>>>,
}

/// What this replica has given each address. It is not kept for a lone address.
#[derive(Debug, Default)]
struct Load {
    /// The runs in progress, by the address's id.
    runs: HashMap<String, usize>,
    /// How many conversations were placed. Equally busy addresses take turns by it.
    placed: usize,
}

/// Counts a run toward its address until it is dropped.
pub(super) struct Occupancy {
    load: Arc<Mutex<Load>>,
    id: String,
}

impl Drop for Occupancy {
    fn drop(&mut self) {
        if let Some(runs) = self.load.lock().runs.get_mut(&self.id) {
            *runs -= 1;
        }
    }
}

impl Addresses {
    pub fn new(first: Address, others: Vec<Address>) -> Self {
        Self::of([first].into_iter().chain(others).map(Arc::new).collect())
    }

    fn of(list: Arc<[Arc<Address>]>) -> Self {
        Self {
            list: Arc::new(RwLock::new(list)),
            listed_at: Arc::new(RwLock::new(Timestamp::now())),
            load: Arc::default(),
            identity: Arc::default(),
        }
    }

    /// A copy that a later [`Self::replace_with`] does not affect.
    pub fn detached(&self) -> Self {
        self.with_identity(self.identity.read().clone())
    }

    /// A [detached](Self::detached) copy with this identity.
    pub fn with_identity(&self, identity: Option<Identity>) -> Self {
        Self { identity: Arc::new(RwLock::new(identity)), ..Self::of(self.all()) }
    }

    /// The client for calls to an address in a caller's name. `message` is the one that it may send.
    pub fn client_for(&self, address: &Address, caller: &Arc<str>, message: Option<&Message>) -> Client {
        if self.identity.read().is_none() {
            return address.client.clone();
        }
        address.client.vouched_by(Arc::new(CallerVoucher::new(self.identity.clone(), caller.clone(), message)))
    }

    /// Whether the agent checks the hub's calls against the keys that the hub publishes.
    pub fn needs_published_keys(&self) -> bool {
        self.identity.read().as_ref().is_some_and(Identity::is_signed)
    }

    pub fn replace_with(&self, newer: &Self) {
        let list = newer.all();
        let identity = newer.identity.read().clone();
        *self.identity.write() = identity;
        *self.list.write() = list;
        *self.listed_at.write() = Timestamp::now();
    }

    pub fn all(&self) -> Arc<[Arc<Address>]> {
        self.list.read().clone()
    }

    pub fn are_several(&self) -> bool {
        self.list.read().len() > 1
    }

    pub fn first(&self) -> Arc<Address> {
        self.list.read()[0].clone()
    }

    /// The first that is up, or else the first.
    pub fn any(&self) -> Arc<Address> {
        self.all().iter().find(|address| address.is_up()).cloned().unwrap_or_else(|| self.first())
    }

    pub fn find(&self, id: &str) -> Option<Arc<Address>> {
        self.list.read().iter().find(|address| address.id == id).cloned()
    }

    /// Where a task is. A task from before addresses were stored is at the first, and a lone address that has replaced
    /// a lone address is the same agent. Any other that is no longer listed is out of reach.
    pub fn of_task(&self, checkpoint: &UpstreamCheckpoint) -> Arc<Address> {
        let Some(id) = &checkpoint.address else { return self.first() };
        match self.find(id) {
            Some(address) => address,
            None if checkpoint.is_pinned || self.are_several() => Arc::new(Address::unlisted(id)),
            None => self.first(),
        }
    }

    /// Whether an address that is not listed here, and that got a conversation at this time, is probably one that
    /// a rollout has added at other replicas, rather than one that was removed.
    pub fn may_not_know_yet(&self, placed_at: Timestamp) -> bool {
        let age = Duration::try_from(Timestamp::now().duration_since(placed_at)).unwrap_or_default();
        placed_at > *self.listed_at.read() && age < LONGEST_ROLLOUT
    }

    /// The address for a new conversation: the least busy of those that are up and were not `tried`.
    pub fn least_busy(&self, tried: &[String]) -> Option<Arc<Address>> {
        let mut candidates = self.all().to_vec();
        candidates.retain(|address| address.is_up() && !tried.contains(&address.id));
        let load = self.load.lock();
        let turn = load.placed.checked_rem(candidates.len())?;
        candidates.rotate_left(turn);
        candidates.into_iter().min_by_key(|address| load.runs.get(&address.id).copied().unwrap_or(0))
    }

    pub fn note_new_conversation(&self) {
        let mut load = self.load.lock();
        load.placed = load.placed.wrapping_add(1);
    }

    pub fn occupy(&self, address: &Address) -> Option<Occupancy> {
        if !self.are_several() {
            return None;
        }
        *self.load.lock().runs.entry(address.id.clone()).or_default() += 1;
        Some(Occupancy { load: self.load.clone(), id: address.id.clone() })
    }

    /// The status of the upstream as a whole. It is degraded while only some of its addresses are down.
    pub fn status(&self) -> AgentStatus {
        let all = self.all();
        let mut statuses = all.iter().map(|address| address.health.status());
        let Some(mut status) = statuses.find(|status| status.state != AgentState::Ready) else {
            return all[0].health.status();
        };
        if all.len() > 1 && all.iter().any(|address| address.is_up()) {
            status.state = AgentState::Degraded;
        }
        status
    }
}
