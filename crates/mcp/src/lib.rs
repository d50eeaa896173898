//! A2A agents as the tools of an MCP server.
//!
//! [`Tools`] is the server. It owns what a model sees: the tools, their arguments and their
//! results. It reaches agents only through the trait [`Agents`]. [`FleetAgents`] implements that on
//! a [`Fleet`](a2ax_fleet::Fleet), and asks a [`Registry`] which agents a model may call. With the feature `hub`,
//! the module of that name serves the same tools over HTTP, on a hub's agents.
//!
//! # Examples
//!
//! Offers one agent over standard input and output:
//!
//! ```no_run
//! use a2ax_fleet::Fleet;
//! use a2ax_mcp::{AgentRef, BoxError, FleetAgents, Listing, Registry, Tools, async_trait};
//!
//! struct OnlyScout;
//!
//! #[async_trait]
//! impl Registry for OnlyScout {
//!     async fn list(&self) -> Result<Vec<Listing>, BoxError> {
//!         Ok(vec![Listing::new("scout", "unknown", "Finds bugs")])
//!     }
//!
//!     fn find(&self, _: &Fleet, names: &[String]) -> Vec<Result<AgentRef, BoxError>> {
//!         let find = |name: &String| match name.as_str() {
//!             "scout" => Ok(AgentRef::new("scout", "scout")),
//!             _ => Err("there is no such agent".into()),
//!         };
//!         names.iter().map(find).collect()
//!     }
//!
//!     fn find_by_key(&self, _: &Fleet, key: &str) -> Result<Option<AgentRef>, BoxError> {
//!         Ok((key == "scout").then(|| AgentRef::new("scout", "scout")))
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), BoxError> {
//! let fleet = Fleet::builder().agent("scout", "https://scout.example.com").build()?;
//! Tools::new(FleetAgents::new(fleet, OnlyScout)).serve_stdio().await
//! # }
//! ```

mod agents;
mod arguments;
mod dialog;
mod fleet;
#[cfg(feature = "hub")]
pub mod hub;
mod introduction;
mod results;
mod server;
mod tools;

pub use agents::{AgentRef, Agents, Asked, Listing, TaskListing};
/// The attribute that an implementation of [`Agents`] or [`Registry`] needs.
pub use async_trait::async_trait;
pub use fleet::{FleetAgents, Registry};
pub use tools::Tools;

/// Any error. A model is shown the text of those that [`Agents`] and [`Registry`] return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
