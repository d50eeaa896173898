//! A push notification config, in its flat 1.0 form and its nested 0.3 forms.

use std::fmt;

use serde::ser::SerializeMap;

use crate::{
    Fields,
    wire::{Dialect, Members, WriteObject, reads, reads_through},
};

/// Where an agent should post a task's events.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct PushConfig {
    /// Tells the configs of one task apart. The agent chooses one if the caller does not.
    pub id: Option<String>,
    /// The task. Unset in a config that goes along with a first message.
    pub task_id: Option<String>,
    /// The webhook.
    pub url: String,
    /// Sent back in `X-A2A-Notification-Token`.
    pub token: Option<String>,
    /// Sent back in `Authorization`.
    pub authentication: Option<PushAuthentication>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// How an agent authenticates to a webhook.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct PushAuthentication {
    /// An HTTP authentication scheme, such as `Bearer`.
    pub scheme: String,
    /// The secret.
    pub credentials: Option<String>,
}

impl PushConfig {
    /// A config for this webhook.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    /// The same config without its token and credentials.
    pub fn without_secrets(mut self) -> Self {
        self.token = None;
        if let Some(authentication) = &mut self.authentication {
            authentication.credentials = None;
        }
        self
    }
}

impl fmt::Debug for PushConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushConfig").field("id", &self.id).field("task_id", &self.task_id).finish_non_exhaustive()
    }
}

impl fmt::Debug for PushAuthentication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushAuthentication").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}

/// 0.3 HTTP+JSON names a config by its path.
fn resource_name(config: &PushConfig) -> String {
    let task = config.task_id.as_deref().unwrap_or_default();
    let id = config.id.as_deref().unwrap_or_default();
    format!("tasks/{task}/pushNotificationConfigs/{id}")
}

/// A 1.0 config is flat. 0.3 nests the webhook once, and twice when creating over HTTP+JSON.
#[derive(Default)]
struct PushMembers {
    id: Option<String>,
    task_id: Option<String>,
    name: String,
    url: String,
    token: Option<String>,
    authentication: Option<PushAuthentication>,
    config: Option<Nested>,
    extra: Fields,
}

struct Nested(Box<PushConfig>);

impl From<PushMembers> for Nested {
    fn from(members: PushMembers) -> Self {
        Self(Box::new(members.into()))
    }
}

reads!(PushMembers, "a push notification config" {
    id: "id" | "configId" | "config_id",
    task_id: "taskId" | "task_id",
    name: "name",
    url: "url",
    token: "token",
    authentication: "authentication",
    config: "config" | "pushNotificationConfig" | "push_notification_config",
    _: "parent",
    ..extra
});

impl From<PushMembers> for PushConfig {
    fn from(members: PushMembers) -> Self {
        let PushMembers { url, token, authentication, .. } = members;
        let mut config =
            members.config.map_or(Self { url, token, authentication, ..Self::default() }, |nested| *nested.0);
        let named = members.name.strip_prefix("tasks/").and_then(|rest| rest.split_once("/pushNotificationConfigs/"));
        let (named_task, named_id) = named.unwrap_or_default();
        let non_empty = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        config.id = config.id.or(members.id).or_else(|| non_empty(named_id));
        config.task_id = members.task_id.or(config.task_id).or_else(|| non_empty(named_task));
        config.extra.merge(members.extra);
        config
    }
}

reads_through!(PushConfig, PushMembers);
reads_through!(Nested, PushMembers);

impl WriteObject for PushConfig {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        match out.dialect {
            Dialect::Rest03 => out.required("name", &resource_name(self))?,
            _ => out.optional("taskId", &self.task_id)?,
        }
        match out.dialect {
            Dialect::V1 => PushTarget(self).write_members(out),
            _ => out.required("pushNotificationConfig", &PushTarget(self)),
        }
    }
}

/// A config without its task.
pub(crate) struct PushTarget<'a>(pub &'a PushConfig);

impl WriteObject for PushTarget<'_> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.optional("id", &self.0.id)?;
        out.required("url", &self.0.url)?;
        out.optional("token", &self.0.token)?;
        out.optional("authentication", &self.0.authentication)?;
        out.extra(&self.0.extra)
    }
}

#[derive(Default)]
struct AuthenticationMembers {
    scheme: Option<String>,
    schemes: Vec<String>,
    credentials: Option<String>,
}

reads!(AuthenticationMembers, "a webhook's authentication" {
    scheme: "scheme",
    schemes: "schemes",
    credentials: "credentials",
});

impl From<AuthenticationMembers> for PushAuthentication {
    fn from(members: AuthenticationMembers) -> Self {
        Self {
            scheme: members.scheme.or(members.schemes.into_iter().next()).unwrap_or_default(),
            credentials: members.credentials,
        }
    }
}

reads_through!(PushAuthentication, AuthenticationMembers);

impl WriteObject for PushAuthentication {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        match out.dialect {
            Dialect::V1 => out.required("scheme", &self.scheme)?,
            _ => out.required("schemes", std::slice::from_ref(&self.scheme))?,
        }
        out.optional("credentials", &self.credentials)
    }
}
