//! The settings of a server: a hub's file, the flags that stand beside it, and a served card's file.
//!
//! [`Hosting`] says where and for whom any server listens. [`HubPlan`] reads a hub's file and all that it names,
//! and starts or reloads the hub.

mod agents;
mod callers;
mod card;
mod claims;
mod default_store;
mod error;
mod file;
mod hosting;
mod identity;
mod jwt;
mod notifications;
mod plan;
mod program;
mod rules;
mod signing_keys;
mod store;
mod values;

pub(crate) use agents::KEYS_NOT_FOR_UPSTREAMS;
pub use default_store::StoreOwner;
pub use error::ServeError;
pub(crate) use file::HubFile;
pub use hosting::{Hosting, LimitSettings, LogFormat, ServerSettings, TlsFiles, listen_address};
pub use plan::{HubPlan, HubSources, OWNER, RestartSettings, StartedHub};
pub use program::ProgramPlan;
pub use signing_keys::read_signing_keys;
pub use store::{InvalidStore, StoreAddress};

/// The header in which callers send their API keys.
pub const API_KEY_HEADER: &str = "X-API-Key";
