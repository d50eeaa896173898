//! The files that a client reads, and the TOML reader that a hub's file shares with them.

mod agent_table;
mod document;
mod project;
mod registry;
mod settings;
pub(crate) mod trusted;

#[cfg(feature = "hub")]
pub(crate) use agent_table::{AgentTables, FileKindHints};
#[cfg(feature = "hub")]
pub(crate) use document::{Document, KeyPath};
pub use project::ProjectFile;
pub(crate) use registry::LastCheck;
#[cfg(feature = "discover")]
pub(crate) use registry::nearest_name;
pub use registry::{CardSummary, Gateway, GatewayKind, RegisteredAgent, Registry, SkillSummary};
pub use settings::Settings;
