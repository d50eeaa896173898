//! Many agents behind one address, where every client can call them and no task is lost.
//!
//! A [`Hub`] serves [`Member`]s: other agents through a [`Forwarder`], programs as a [`Command`] or as
//! [`Workers`], or any [`Agent`](a2ax_server::Agent). It adds a catalogue, an [`Inbox`] of paused tasks and metrics.
//! A [`HubClient`] calls those from elsewhere, and [`Notifications`] tell people of new approvals.
//!
//! ```no_run
//! use a2ax_client::Client;
//! use a2ax_hub::{Access, Forwarder, Hub, Member, Roster};
//! use a2ax_server::{AgentError, Auth, Listener};
//!
//! # async fn example() -> Result<(), AgentError> {
//! let access = Access::new(Auth::tokens([("ana", "her-secret")])).operators(|caller| &*caller.id == "ana");
//! let weather = Forwarder::new(Client::new("http://weather.internal:9000")?);
//! let hub = Hub::builder(Roster::new(access).agent("weather", Member::upstream(weather))).start().await?;
//! hub.serve(Listener::bind("127.0.0.1:8080").await?, std::future::pending()).await;
//! # Ok(())
//! # }
//! ```

mod api;
mod app;
mod cards;
mod chat;
mod forward;
mod hub;
mod inbox;
mod metrics;
mod notify;
mod roster;
mod search;
mod sign_in;
mod user;

pub use a2ax_program::{Command, MAX_TURNS, Mode, WorkerOptions, Workers};
pub use api::{ApiError, HubClient, Listing};
pub use forward::{Forwarder, Identity};
pub use hub::{Hub, HubBuilder};
pub use inbox::{AuditPage, Inbox, Prompt, PromptPage, Rules, Standing};
pub use notify::{InvalidNotifications, Notifications};
pub use roster::{Access, Member, Roster};
pub use search::{Found, Hit, Search, Stretch};
pub use sign_in::SingleSignOn;
pub use user::HubUser;
