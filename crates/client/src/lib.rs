//! A client for one A2A agent, whatever version and binding it speaks.
//!
//! ```no_run
//! # async fn example() -> Result<(), a2ax_client::Error> {
//! let agent = a2ax_client::Client::new("https://agent.example.com")?;
//! println!("{}", agent.send("What is the weather in Oslo?").await?.answer());
//! # Ok(())
//! # }
//! ```
//!
//! [`Client::send`] waits for the outcome and [`Client::watch`] gives it event by event. Both
//! stream, resubscribe or poll as the agent allows. The eleven operations of A2A are there too,
//! one method each. To abandon any call, drop it; the agent's task goes on.
//!
//! | To | See |
//! |---|---|
//! | Set a binding, a timeout, [`Retry`] or [`Limits`] | [`ClientBuilder`] |
//! | Authenticate | [`Credentials`], and [`net::Tls`] for certificates |
//! | Sign a person in, or sign requests for AWS | The modules `login` and `aws`, behind features of those names |
//! | Follow a task, or go on in another process | [`Watch`], [`watch::Position`] |
//! | Change or answer calls | [`Interceptor`] |
//! | Decide whether to repeat a failed call | [`Error::may_have_run`], [`Error::is_transient`] |
//! | Replace the network | [`net::Http`] |

pub mod address;
mod auth;
mod backoff;
mod builder;
mod client;
mod dedupe;
mod discovery;
mod error;
pub mod health;
mod intercept;
mod limits;
pub mod locate;
pub mod net;
mod notice;
mod outcome;
mod plain_http;
mod retry;
#[cfg_attr(target_family = "wasm", path = "rt_wasm.rs")]
pub mod rt;
mod single_flight;
pub mod timeline;
mod transport;
#[cfg(not(target_family = "wasm"))]
mod verify;
pub mod watch;

pub use a2ax_proto as proto;
#[cfg(feature = "aws")]
pub use auth::aws;
#[cfg(feature = "login")]
pub use auth::login;
pub use auth::{Authorizer, ClientAuthMethod, ClientCredentials, Credentials, Unauthorized};
pub use backoff::Backoff;
pub use builder::ClientBuilder;
pub use client::Client;
pub use dedupe::resend_window;
pub use discovery::{Endpoint, override_host};
pub use error::{CardTry, Cause, Error, HttpFailure};
pub use intercept::{Interceptor, Next};
pub use limits::Limits;
pub use notice::Notice;
pub use outcome::Outcome;
pub use retry::Retry;
#[cfg(not(target_family = "wasm"))]
pub use verify::CardKeys;
pub use watch::Watch;

/// Locks state that every holder leaves consistent, so a panic elsewhere cannot have spoiled it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
