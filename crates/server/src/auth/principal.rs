//! A caller's identity, and the agents and tenants that they may use.

use std::sync::Arc;

use a2ax_proto::Fields;

const ANONYMOUS: &str = "anonymous";
/// Starts the id of a user whom a chat server has named. No credential can give such an id.
const CHAT_USER: &str = "chat:";

/// A verified caller. It never holds their credential.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Principal {
    /// Their tasks are stored under this id, so it must stay the same when their credential changes.
    pub id: Arc<str>,
    /// What the verifier knows about them, such as a JWT's claims. It is not stored.
    pub claims: Fields,
    /// The only agents that they may use, if there is such a limit.
    pub agents: Option<Vec<String>>,
    /// The only tenants that they may use, if there is such a limit. They must then name one.
    pub tenants: Option<Vec<String>>,
}

impl Principal {
    /// A caller who may use everything.
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        Self { id: id.into(), claims: Fields::default(), agents: None, tenants: None }
    }

    /// The one identity of all callers of a server without authentication.
    pub fn anonymous() -> Self {
        Self::new(ANONYMOUS)
    }

    /// Whether this is [`Principal::anonymous`].
    pub fn is_anonymous(&self) -> bool {
        &*self.id == ANONYMOUS
    }

    /// Limits them to these agents.
    pub fn only_agents(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { agents: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Limits them to these tenants.
    pub fn only_tenants(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tenants: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Whether they may use this agent and tenant.
    pub fn may_use(&self, agent: &str, tenant: Option<&str>) -> bool {
        let within = |only: &Option<Vec<String>>, name: Option<&str>| {
            only.as_ref().is_none_or(|names| names.iter().any(|allowed| Some(&**allowed) == name))
        };
        within(&self.agents, Some(agent)) && within(&self.tenants, tenant)
    }

    /// One of this caller's own users. The caller's id is escaped, so that no two callers can name the same user.
    pub(crate) fn user(&self, name: &str) -> Self {
        let own = self.id.replace('%', "%25").replace('/', "%2F");
        Self {
            agents: self.agents.clone(),
            tenants: self.tenants.clone(),
            ..Self::new(format!("{CHAT_USER}{own}/{name}"))
        }
    }

    /// Whether the id can stand for an authenticated caller.
    pub(super) fn has_valid_id(&self) -> bool {
        let is_reserved = self.is_anonymous() || self.id.starts_with(CHAT_USER);
        !self.id.trim().is_empty() && !is_reserved && !self.id.contains(char::is_control)
    }
}

impl From<&str> for Principal {
    fn from(id: &str) -> Self {
        Self::new(id)
    }
}

impl From<String> for Principal {
    fn from(id: String) -> Self {
        Self::new(id)
    }
}
