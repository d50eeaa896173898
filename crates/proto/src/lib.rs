//! The Agent2Agent protocol as plain values and pure functions.
//!
//! Inside a2ax everything is A2A 1.0. This crate holds that model, the [`codec`]s that carry it
//! over each binding and version, the fold ([`Task::apply`]), the [`reading`] of a task and the
//! [`Service`] seam. It knows no socket, clock or runtime.
//!
//! Reading is lenient: one reader takes every dialect, snake_case names, nulls and unknown
//! fields. Writing is strict. With `serde_json`, the types read any dialect and write 1.0.
//!
//! The model's structs are built with `..Default::default()`, and keep fields that a2ax does not know
//! in `extra`. Enums that mirror the protocol, such as [`Event`] and [`TaskState`], are exhaustive on
//! purpose: a new case is one that every match has to handle.
//!
//! # Examples
//!
//! ```
//! use a2ax_proto::{Event, Task};
//!
//! let mut task: Task = serde_json::from_str(r#"{"id": "t1", "status": {"state": "working"}}"#)?;
//! let chunk: Event = serde_json::from_str(
//!     r#"{"artifactUpdate": {"taskId": "t1", "artifact": {"artifactId": "a", "parts": [{"text": "hi"}]}}}"#,
//! )?;
//! task.apply(chunk)?;
//! assert_eq!(task.answer(), "hi");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod approval;
mod binding;
mod card;
pub mod codec;
mod error;
mod fold;
pub mod json;
mod model;
mod operation;
mod pem;
pub mod plain_text;
pub mod reading;
mod request;
mod response;
mod retry;
mod service;
#[cfg(feature = "signed-card")]
pub mod signed_card;
mod version;
mod wire;

pub use binding::Binding;
pub use bytes::Bytes;
pub use card::{
    AgentCapabilities, AgentCard, AgentExtension, AgentInterface, AgentProvider, AgentSkill, ApiKeyLocation,
    GRPC_EXTENSION, OAuthFlow, OAuthFlows, SecurityRequirement, SecurityScheme,
};
pub use error::{ErrorKind, ProtocolError, UnknownName};
pub use fold::Rejected;
pub use jiff::Timestamp;
pub use json::{Fields, Json};
pub use model::{
    Artifact, ArtifactUpdate, Artifacts, Content, Event, Message, Part, PushAuthentication, PushConfig, Role,
    StatusUpdate, Task, TaskState, TaskStatus,
};
pub use operation::Operation;
pub use pem::tidy_pem;
pub use request::{
    CancelTask, GetTask, ListPushConfigs, ListTasks, PushConfigId, Request, SendConfiguration, SendMessage,
};
pub use response::{PushConfigPage, Response, TaskPage};
pub use retry::CannotRetry;
pub use service::{Context, EventStream, Reply, Service};
pub use version::{Features, Version};

/// Declared in a card by agents that treat the message id as an idempotency key: a repeated message
/// gets the first one's outcome. That makes every send safe to retry.
pub const DEDUPE_EXTENSION: &str = "urn:a2ax:extension:dedupe:v1";

/// The shortest message id, in bytes, that a client trusts as an idempotency key. Without authentication,
/// a2ax 0.1.0 declares [`DEDUPE_EXTENSION`] but deduplicates no shorter one.
pub const SHORTEST_UNIQUE_ID: usize = 20;

/// A new random id for a message, task, context or artifact.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}
