//! How tasks and their owners are named.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

/// Whose tasks these are. Nothing stored in one scope can be reached from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The name under which the agent is served.
    pub agent: Arc<str>,
    /// The tenant, or an empty string if there is none.
    pub tenant: Arc<str>,
    /// The verified caller's stable id.
    pub caller: Arc<str>,
}

impl Scope {
    /// The scope of this agent, tenant and caller.
    pub fn new(agent: impl Into<Arc<str>>, tenant: impl Into<Arc<str>>, caller: impl Into<Arc<str>>) -> Self {
        Self { agent: agent.into(), tenant: tenant.into(), caller: caller.into() }
    }

    /// Its tenant, if it has one.
    pub fn tenant(&self) -> Option<&str> {
        if self.tenant.is_empty() { None } else { Some(&self.tenant) }
    }

    /// The key of one of its tasks.
    pub fn task(&self, id: impl Into<Arc<str>>) -> TaskKey {
        TaskKey { scope: self.clone(), id: id.into() }
    }
}

/// Names a task. There is no way to name one without its owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskKey {
    /// Its owner.
    pub scope: Scope,
    /// Its id.
    pub id: Arc<str>,
}

/// Hashes only the id. Ids are random, so hashing the scope too would cost time and spread no better.
impl Hash for TaskKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}
