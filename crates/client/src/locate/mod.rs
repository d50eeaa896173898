//! Agents that cannot find a task or a conversation by its id alone.
//!
//! Agno needs a task's context id, and hosts such as Bedrock AgentCore route by a session header.
//! Either is part of a [`Locator`]. A client remembers the locators of its recent tasks and
//! conversations, and a [`LocatorStore`] carries them to other processes. A program that keeps its
//! own records uses a [`Conversation`] instead.

mod cache;
mod conversation;
mod session;

pub(crate) use cache::LocatorCache;
pub use conversation::Conversation;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
pub use session::Session;
pub(crate) use session::header_at;

/// What an agent needs beside an id. It is stored as JSON, so its names never change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Locator {
    /// The agent's id for the conversation.
    pub context_id: Option<String>,
    /// The host's session for it.
    pub session: Option<Session>,
}

/// The id of the task or the conversation that a [`LocatorStore`]'s key names.
pub fn id_in(key: &str) -> Option<String> {
    serde_json::from_str::<serde_json::Value>(key).ok()?.as_array()?.last()?.as_str().map(str::to_owned)
}

/// Keeps one agent's locators beyond the life of a client. They may hold session ids, so keep them
/// private. A call goes on if the store fails, so a store reports its own failures.
pub trait LocatorStore: Send + Sync {
    /// The locator that was last kept under this key.
    fn find<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Option<Locator>>;

    /// Keeps a locator under each of these keys. It is never called for an agent that needs none.
    fn keep<'a>(&'a self, keys: &'a [String], locator: &'a Locator) -> BoxFuture<'a, ()>;
}
