//! Call any Agent2Agent (A2A) agent, serve anything as one, never lose a task.
//!
//! # Examples
//!
//! ```
//! use a2ax::{Fleet, StreamExt, testkit::Script};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), a2ax::BoxError> {
//! // A real agent is added with `.agent("deployer", "https://…")`. This one runs in process.
//! let deployer = Script::new().ask("Deploy to production?").chunk("deployed").in_process()?;
//! let fleet = Fleet::builder().client("deployer", deployer.client_builder()).build()?;
//!
//! let sent = fleet.send("deployer", "ship it").await?;
//!
//! // Elsewhere, an inbox shows the question to a person.
//! let prompt = fleet.approvals().prompts().next().await.ok_or("closed")??;
//! assert_eq!(prompt.question, "Deploy to production?");
//! fleet.approvals().approve(&prompt.id, "ada", "yes").await?;
//!
//! assert_eq!(sent.answer().await?, "deployed");
//! # Ok(())
//! # }
//! ```
//!
//! # The model
//!
//! - A [`Fleet`] knows **agents** by name. It finds each one's card, version and binding on first
//!   use, and keeps a [status](AgentStatus) for each.
//! - A message usually starts a **task**, which works, may pause to ask, and ends. Its outputs are
//!   **artifacts**, which may arrive in chunks.
//! - A [`TaskHandle`] is your view of a task. All handles on a task share one watcher, which
//!   streams, reconnects or polls as needed, and stops when nobody needs it. You read a
//!   [snapshot](TaskHandle::snapshot), [subscribe](TaskHandle::subscribe), or await the
//!   [result](TaskHandle::result). You write no loop.
//! - The watcher writes into one [`Cache`], which is bounded in bytes.
//! - Each pause becomes one [`Approval`]. Your [`Policy`] may answer or deny it; otherwise it waits
//!   in [`Approvals`] for a person. However it is answered, it is answered once, and audited.
//! - [`Fleet::broadcast`] and [`Fleet::chain`] call many agents, `discover` finds them, and
//!   `doctor` explains why one does not work.
//! - A [`Ledger`] keeps the sent tasks, approvals and audit. With a `SqliteLedger` they survive a
//!   restart, and [`Fleet::recover`] picks them up.
//!
//! For one agent and no state, [`Client`] is enough. To be an agent, implement `server::Agent`.
//! The crate's `examples/` go from a first task to serving, and need no network.
//!
//! # Features
//!
//! The default build only calls agents. It has no database, gRPC or server.
//!
//! | Feature | Adds |
//! |---|---|
//! | `discover` (default) | `discover`, to list the agents of LiteLLM or Nacos |
//! | `doctor` (default) | `doctor`, to find out why an agent does not work |
//! | `x402` (default) | `x402`, to turn an agent's request for payment into an approval |
//! | `grpc` | The gRPC binding, for the client and the server |
//! | `login` | `client::login`, to sign a person in; with `config`, also the grants of `a2ax login` |
//! | `aws` | `client::aws`, to sign requests for AWS |
//! | `sqlite` | `SqliteLedger`, and `store::Sqlite` for a server's tasks |
//! | `postgres` | `store::Postgres`, for servers that share their tasks; with `sqlite`, also `store::backup`, `restore` and `copy` |
//! | `webhook` | `Webhook`, an axum router that receives push notifications |
//! | `server` | `server`, to serve an agent |
//! | `program` | `program`, to serve a program as an agent |
//! | `hub` | `hub`, to serve other agents and programs behind one address |
//! | `otel` | `otel`, to export a server's or a hub's spans through OpenTelemetry |
//! | `config` | `config`, to read the `a2ax` command's registry and settings; with `hub`, also a hub's file; with `sqlite`, also its ledger |
//! | `mcp` | `mcp`, to offer agents as tools to an MCP host |
//! | `codegen` | `codegen`, to generate a typed function for each skill of a card |
//! | `testkit` | `testkit`, scripted agents and faults in process |
//!
//! The crates whose types appear in this API are re-exported, so you need not match their versions:
//! [`serde_json`], [`http`] and, with `server` or `webhook`, `axum`.

pub use a2ax_client::{
    self as client, Client, ClientBuilder, Credentials,
    health::{AgentState, AgentStatus},
    timeline::{self, Timeline},
};
#[cfg(feature = "codegen")]
pub use a2ax_codegen as codegen;
#[cfg(feature = "config")]
pub use a2ax_config as config;
#[cfg(feature = "sqlite")]
pub use a2ax_fleet::SqliteLedger;
#[cfg(feature = "webhook")]
pub use a2ax_fleet::Webhook;
#[cfg(feature = "discover")]
pub use a2ax_fleet::discover;
#[cfg(feature = "doctor")]
pub use a2ax_fleet::doctor;
#[cfg(feature = "x402")]
pub use a2ax_fleet::x402;
pub use a2ax_fleet::{
    AgentTool, Approvals, Cache, Chain, ChainEnd, ChainSyntax, Error, Fleet, FleetBuilder, Journal, Ledger,
    MemoryLedger, Progress, SKILL_KEY, Sent, SentFilter, SentTask, Step, TaskHandle, Thread, ToolResult, Turn,
    TurnStatus, Updates, cache, ledger, tool,
};
#[cfg(feature = "hub")]
pub use a2ax_hub as hub;
#[cfg(feature = "mcp")]
pub use a2ax_mcp as mcp;
#[cfg(feature = "otel")]
pub use a2ax_otel as otel;
#[cfg(feature = "program")]
pub use a2ax_program as program;
pub use a2ax_proto::{
    self as proto, AgentCard, Artifact, Event, Message, Part, Task, TaskState,
    approval::{
        Abilities, Accepts, Approval, ApprovalState, AuditEntry, CannotDecide, Decision, Need, Pause, Policy, Question,
        ToolCall, Verdict,
    },
};
#[cfg(feature = "server")]
pub use a2ax_server as server;
#[cfg(feature = "testkit")]
pub use a2ax_testkit as testkit;
#[cfg(any(feature = "server", feature = "webhook"))]
pub use axum;
/// Gives [`Updates`] its `next`.
pub use futures_util::StreamExt;
pub use http;
pub use serde_json;

/// Where a server keeps its tasks. Give one of these stores to the builder of a server or a hub.
#[cfg(any(feature = "server", feature = "sqlite", feature = "postgres"))]
pub mod store {
    #[cfg(feature = "sqlite")]
    pub use a2ax_store::Sqlite;
    #[cfg(all(feature = "sqlite", feature = "postgres"))]
    pub use a2ax_store::{Copied, Existing, Place, backup, copy, restore};
    pub use a2ax_store::{Error, Input, Memory, Snapshot, Store};
    #[cfg(feature = "postgres")]
    pub use a2ax_store::{Postgres, postgres};
}

/// Any error, for a `main` that only reports it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[cfg(doctest)]
mod manual;
