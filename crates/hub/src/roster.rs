//! Who may call a hub, which agents it serves and whom it notifies: all that a reload replaces.

use std::{collections::BTreeMap, sync::Arc};

use a2ax_server::{Agent, Agents, Auth, Builder, ConfigError, Principal, SigningKeys, host::SharedAgent};

use crate::{Forwarder, Notifications, Rules, SingleSignOn, Workers};

type Role = Arc<dyn Fn(&Principal) -> bool + Send + Sync>;

/// Who may call, and which of them may do more than that.
#[derive(Clone)]
#[must_use]
pub struct Access {
    pub(crate) auth: Auth,
    pub(crate) is_operator: Role,
    pub(crate) is_monitor: Role,
    pub(crate) is_chat_server: Role,
    pub(crate) single_sign_on: Option<SingleSignOn>,
}

impl Access {
    /// These callers, and no operator.
    pub fn new(auth: Auth) -> Self {
        Self {
            auth,
            is_operator: Arc::new(|_| false),
            is_monitor: Arc::new(|_| false),
            is_chat_server: Arc::new(|_| false),
            single_sign_on: None,
        }
    }

    /// Picks the operators. They see every caller's tasks and decide their approvals, for the agents
    /// that they may use, and read the audit, the wire log and the metrics.
    pub fn operators(self, is_operator: impl Fn(&Principal) -> bool + Send + Sync + 'static) -> Self {
        Self { is_operator: Arc::new(is_operator), ..self }
    }

    /// Picks the callers who may read the metrics without being operators.
    pub fn monitors(self, is_monitor: impl Fn(&Principal) -> bool + Send + Sync + 'static) -> Self {
        Self { is_monitor: Arc::new(is_monitor), ..self }
    }

    /// Picks the callers who may name their user in a chat completion. Each user is then a caller of their own,
    /// `chat:CALLER/USER`, which is an id that no credential can give.
    pub fn chat_servers(self, is_chat_server: impl Fn(&Principal) -> bool + Send + Sync + 'static) -> Self {
        Self { is_chat_server: Arc::new(is_chat_server), ..self }
    }

    /// Lets people sign in to the dashboard at an issuer.
    pub fn single_sign_on(self, single_sign_on: SingleSignOn) -> Self {
        Self { single_sign_on: Some(single_sign_on), ..self }
    }
}

/// One of a hub's agents.
#[derive(Clone)]
#[must_use]
pub struct Member {
    pub(crate) agent: SharedAgent,
    pub(crate) forwarder: Option<Forwarder>,
    pub(crate) workers: Option<Workers>,
    pub(crate) rules: Rules,
}

impl Member {
    /// An agent elsewhere. The hub keeps its card fresh.
    pub fn upstream(forwarder: Forwarder) -> Self {
        Self { forwarder: Some(forwarder.clone()), ..Self::local(forwarder) }
    }

    /// A program that stays up. The hub shows whether it is, and stops it when it has stopped serving.
    pub fn workers(workers: Workers) -> Self {
        Self { workers: Some(workers.clone()), ..Self::local(workers) }
    }

    /// An agent in this process, such as a [`Command`](crate::Command).
    pub fn local(agent: impl Agent) -> Self {
        Self { agent: SharedAgent::new(agent), forwarder: None, workers: None, rules: Rules::default() }
    }

    /// Sets who answers its questions.
    pub fn approvals(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// False for an upstream that did not answer the last request, and for workers that are all down.
    pub(crate) fn is_reachable(&self) -> bool {
        self.forwarder.as_ref().is_none_or(Forwarder::is_reachable) && !self.are_workers_down()
    }

    pub(crate) fn are_workers_down(&self) -> bool {
        self.workers.as_ref().is_some_and(|workers| workers.up() == 0)
    }

    /// Takes over the running tasks and the last known card of the member of this name in an earlier roster.
    pub(crate) fn take_over_from(&mut self, old: &Self) {
        if let Some(old) = &old.forwarder {
            self.change_forwarder(|new| new.succeeding(old));
        }
    }

    fn change_forwarder(&mut self, change: impl FnOnce(&Forwarder) -> Forwarder) {
        if let Some(changed) = self.forwarder.as_ref().map(change) {
            *self = Self::upstream(changed).approvals(self.rules.clone());
        }
    }
}

/// A hub's callers and agents.
#[derive(Clone)]
#[must_use]
pub struct Roster {
    pub(crate) access: Access,
    pub(crate) members: BTreeMap<Arc<str>, Member>,
    pub(crate) notifications: Option<Notifications>,
    pub(crate) identity_keys: Option<SigningKeys>,
}

impl Roster {
    /// These callers, and no agent yet.
    pub fn new(access: Access) -> Self {
        Self { access, members: BTreeMap::new(), notifications: None, identity_keys: None }
    }

    /// Serves an agent under `/agents/NAME`. Its tasks are stored under that name.
    pub fn agent(mut self, name: &str, member: Member) -> Self {
        self.members.insert(name.into(), member);
        self
    }

    /// Posts each new approval to a webhook.
    pub fn notifications(self, notifications: Notifications) -> Self {
        Self { notifications: Some(notifications), ..self }
    }

    /// Publishes the keys of [`Identity::jwt`](crate::Identity::jwt) at `/.well-known/jwks.json`. They should sign
    /// nothing else.
    pub fn identity_keys(self, keys: SigningKeys) -> Self {
        Self { identity_keys: Some(keys), ..self }
    }

    /// Gives each forwarder a client of its own. A reload replaces that client in place, which must not
    /// affect a clone of the forwarder under another name or in another hub.
    pub(crate) fn detached(mut self) -> Self {
        for member in self.members.values_mut() {
            member.change_forwarder(Forwarder::detached);
        }
        self
    }

    /// The first mistake in its names or credentials.
    pub fn check(&self) -> Result<(), ConfigError> {
        for name in self.members.keys() {
            Agents::check_name(name)?;
        }
        Builder::new(self.access.auth.clone()).check()
    }
}
