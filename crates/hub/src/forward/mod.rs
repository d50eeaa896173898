//! Forwarding: an agent elsewhere (the upstream), served as one of the hub's own.
//!
//! A [`Forwarder`] is an ordinary agent. For each message it starts a `ForwardedRun`:
//!
//! ```text
//! caller's message ─── outgoing ──────────────────────────────────► upstream
//!                      (`machine` decides, `driver` acts)              │
//! hub's task log ◄──── incoming: event_filter, normalizer ◄─ watch ◄───┘
//! ```
//!
//! In these files "ours" is the hub's task and "theirs" is the upstream's. A `checkpoint` ties the
//! two together.

mod address;
mod addresses;
mod auth_poll;
mod cancel;
mod checkpoint;
mod conversation;
mod driver;
mod event_filter;
mod failure;
mod forwarder;
mod identity;
mod incoming;
mod machine;
mod normalizer;
mod outgoing;
mod proposals;
pub(crate) mod refusal;
mod room;
mod spans;
mod tap;
mod task_ids;

pub(crate) use self::address::Address;
pub(crate) use self::auth_poll::poll_auth_pauses;
pub use self::{forwarder::Forwarder, identity::Identity};
