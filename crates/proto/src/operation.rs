//! The one table of operations, with their names and routes on every binding.

use std::fmt;

use http::Method;

use crate::{Version, wire::Dialect};

/// The eleven operations of A2A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// Sends a message.
    SendMessage,
    /// Sends a message and streams what follows.
    SendStreamingMessage,
    /// Reads a task.
    GetTask,
    /// Reads a page of tasks.
    ListTasks,
    /// Asks for a task to stop.
    CancelTask,
    /// Streams a task's events from now on.
    SubscribeToTask,
    /// Registers a webhook for a task.
    CreatePushConfig,
    /// Reads one of a task's webhooks.
    GetPushConfig,
    /// Reads a task's webhooks.
    ListPushConfigs,
    /// Removes one of a task's webhooks.
    DeletePushConfig,
    /// Reads the card for authenticated callers.
    GetExtendedAgentCard,
}

struct Row {
    operation: Operation,
    name: &'static str,
    name_03: Option<&'static str>,
    method: Method,
    path: &'static str,
}

const fn row(
    operation: Operation,
    name: &'static str,
    name_03: Option<&'static str>,
    method: Method,
    path: &'static str,
) -> Row {
    Row { operation, name, name_03, method, path }
}

/// In the order of the enum.
#[rustfmt::skip]
static TABLE: [Row; 11] = {
    use Operation::*;
    [
        row(SendMessage,          "SendMessage",                      Some("message/send"),                        Method::POST,   "/message:send"),
        row(SendStreamingMessage, "SendStreamingMessage",             Some("message/stream"),                      Method::POST,   "/message:stream"),
        row(GetTask,              "GetTask",                          Some("tasks/get"),                           Method::GET,    "/tasks/{}"),
        row(ListTasks,            "ListTasks",                        None,                                        Method::GET,    "/tasks"),
        row(CancelTask,           "CancelTask",                       Some("tasks/cancel"),                        Method::POST,   "/tasks/{}:cancel"),
        row(SubscribeToTask,      "SubscribeToTask",                  Some("tasks/resubscribe"),                   Method::POST,   "/tasks/{}:subscribe"),
        row(CreatePushConfig,     "CreateTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/set"),    Method::POST,   "/tasks/{}/pushNotificationConfigs"),
        row(GetPushConfig,        "GetTaskPushNotificationConfig",    Some("tasks/pushNotificationConfig/get"),    Method::GET,    "/tasks/{}/pushNotificationConfigs/{}"),
        row(ListPushConfigs,      "ListTaskPushNotificationConfigs",  Some("tasks/pushNotificationConfig/list"),   Method::GET,    "/tasks/{}/pushNotificationConfigs"),
        row(DeletePushConfig,     "DeleteTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/delete"), Method::DELETE, "/tasks/{}/pushNotificationConfigs/{}"),
        row(GetExtendedAgentCard, "GetExtendedAgentCard",             Some("agent/getAuthenticatedExtendedCard"),  Method::GET,    "/extendedAgentCard"),
    ]
};

impl Operation {
    /// All eleven.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.operation)
    }

    /// The A2A 1.0 name, which JSON-RPC and gRPC share.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].name
    }

    /// Whether the reply is a stream of events.
    pub fn is_streaming(self) -> bool {
        matches!(self, Self::SendStreamingMessage | Self::SubscribeToTask)
    }

    /// The JSON-RPC method, if that version has the operation.
    pub fn rpc_method(self, version: Version) -> Option<&'static str> {
        match version {
            Version::V1_0 => Some(self.name()),
            Version::V0_3 => TABLE[self as usize].name_03,
        }
    }

    /// The operation that a JSON-RPC method names, and the newest version that has this name for it.
    pub(crate) fn from_rpc_method(method: &str) -> Option<(Self, Version)> {
        Version::ALL.into_iter().find_map(|version| {
            let operation = Self::all().find(|operation| operation.rpc_method(version) == Some(method))?;
            Some((operation, version))
        })
    }

    /// The HTTP+JSON method and path, with `{}` for ids and without the version's prefix.
    pub(crate) fn route(self, version: Version) -> (Method, &'static str) {
        let row = &TABLE[self as usize];
        match (self, version.features().rest_dialect) {
            (Self::SubscribeToTask, Dialect::Rest03) => (Method::GET, row.path),
            (Self::GetExtendedAgentCard, Dialect::Rest03) => (Method::GET, "/card"),
            _ => (row.method.clone(), row.path),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
