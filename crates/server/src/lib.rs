//! Serves an [`Agent`] over A2A 1.0 (JSON-RPC, HTTP+JSON, gRPC) and 0.3 (JSON-RPC, HTTP+JSON) on
//! one port, durably and closed by default.
//!
//! ```no_run
//! use a2ax_server::{Agent, AgentCard, AgentError, Auth, Listener, Outcome, Run, Server};
//!
//! struct Hello;
//! impl Agent for Hello {
//!     fn card(&self) -> AgentCard { a2ax_server::card("Hello", "Greets you") }
//!     async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
//!         Ok(Outcome::answer(format!("Hello, {}!", run.text())))
//!     }
//! }
//! #[tokio::main]
//! async fn main() -> Result<(), AgentError> {
//!     let server = Server::builder(Hello, Auth::anonymous()).build()?;
//!     Ok(server.serve(Listener::bind("127.0.0.1:8080").await?, std::future::pending()).await)
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write an agent | [`Agent`], [`Run`], [`Outcome`] |
//! | Serve it | [`Server`], [`Builder`], [`Listener`] |
//! | Decide who may call, and how much | [`Auth`], [`Verifier`], [`Limits`] |
//! | Wrap every call, or measure every run | [`Layer`], [`RunObserver`] |
//! | Follow a task in a distributed trace | [`trace`] |
//! | Put approvals around other people's agents, as a hub does | [`host`] |
//! | Relay an agent that is elsewhere | [`Run::relay`], [`relay`] |

mod agent;
mod agents;
mod auth;
mod background;
mod budget;
mod builder;
mod calls;
mod config_error;
mod health;
pub mod host;
mod http;
mod limits;
mod listener;
mod outcome;
mod overflow;
mod push;
mod quota;
mod reader;
mod retention;
mod run;
mod scheduler;
mod server;
mod service;
mod signing_keys;
mod slices;
pub mod stderr;
pub mod trace;

pub use a2ax_proto::AgentCard;
pub use agent::{Agent, AgentError, AgentOptions, Cancel, Tenants, card};
pub use agents::Agents;
pub use auth::{Auth, Denied, Jwt, Principal, Verifier};
pub use budget::Held;
pub use builder::Builder;
pub use config_error::ConfigError;
pub use health::NotReady;
pub use limits::Limits;
pub use listener::{Listener, Tls};
pub use outcome::{AgentMessage, Outcome};
pub use reader::Reader;
pub use run::{
    ArtifactWriter, EarlierTurn, OutputRoom, RolledBack, Run, RunInfo, RunObserver, RunResult, Stopped, relay,
};
pub use server::Server;
pub use service::{Call, CallFuture, Layer, Next, VerifiedCaller};
pub use signing_keys::{SigningKeyError, SigningKeys};

/// The settings of the server's own requests: to webhooks, and to an issuer for its keys.
fn outgoing_client() -> reqwest::ClientBuilder {
    // Following a redirect would get around the checks on the first address (SSRF).
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).user_agent("a2ax")
}

/// An error with its causes, for the log.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let mut text = error.to_string();
    for cause in causes.map(ToString::to_string) {
        // Many errors quote their cause already.
        if !text.ends_with(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
