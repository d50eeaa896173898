//! How to reach an agent, and the files that say so.
//!
//! An [`AgentConfig`] holds every setting of a connection, and a [`Secret`] says where one credential is.
//! The flags of `a2ax`, the [`Registry`], a [`ProjectFile`] and a hub's file all become an `AgentConfig`.
//! A [`AgentCatalog`] finds an agent by its name and merges these sources into a [`Target`].
//!
//! | Feature | Adds |
//! |---|---|
//! | `hub` | The module `hub`: a hub's file, a served card's file and the settings of any server |
//! | `ledger` | The module `ledger`: the tasks that this user has sent |
//! | `login` | The module `grants`: the sign-ins of `a2ax login`, which every [`Target`] then uses |
//! | `aws` | Signing for AWS, as an [`AwsConfig`] asks |
//! | `discover` | Registering the agents that a hub, LiteLLM or Nacos lists |
//!
//! # Examples
//!
//! Call an agent that the user has registered with `a2ax agent add`:
//!
//! ```no_run
//! use a2ax_config::{AgentCatalog, Overrides};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let catalog = AgentCatalog::load(Overrides::default())?;
//! let client = catalog.target("scout")?.builder()?.build()?;
//! println!("{}", client.send("Find bugs").await?.answer());
//! # Ok(())
//! # }
//! ```

pub mod address;
mod agent;
pub mod attachments;
mod catalog;
#[cfg(feature = "discover")]
mod discover;
mod error;
mod files;
pub mod folders;
#[cfg(feature = "login")]
pub mod grants;
#[cfg(feature = "hub")]
pub mod hub;
#[cfg(feature = "ledger")]
pub mod ledger;
pub mod own_token;
mod period;
mod retention_period;
pub mod schema;
mod secret;
pub mod text;
pub mod wire_log;

pub use agent::{AgentConfig, AwsConfig, CredentialsConfig, Header, OAuthConfig};
pub use catalog::{
    AgentCatalog, Freshness, Listing, Overrides, Setting, SettingKey, Target, agent_label, task_reference,
};
#[cfg(feature = "discover")]
pub use discover::Discovered;
pub use error::{Error, FileKind, Mistake};
pub use files::{CardSummary, Gateway, GatewayKind, ProjectFile, RegisteredAgent, Registry, Settings, SkillSummary};
pub use period::{InvalidPeriod, Period};
pub use retention_period::{InvalidRetentionPeriod, RetentionPeriod};
pub use secret::{Secret, SecretError};
