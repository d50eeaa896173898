//! What an application needs to use agents without writing loops.
//!
//! A [`Fleet`] knows agents by name. Sending gives a [`TaskHandle`], and behind all the handles of
//! one task a single actor keeps the [`Cache`] up to date. When a task pauses, a [`Policy`] or a
//! person decides, through [`Approvals`]. The `a2ax` crate's front page shows them together.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `discover` | `discover`, which lists the agents of a gateway or a registry |
//! | `doctor` | `doctor`, which explains why an agent does not work |
//! | `sqlite` | `SqliteLedger`, a ledger in a file |
//! | `webhook` | `Webhook`, an axum router that receives push notifications |
//! | `x402` | `x402` and `FleetBuilder::payments`, which turn payment challenges into approvals |

mod approvals;
pub mod cache;
mod chain;
#[cfg(feature = "discover")]
pub mod discover;
#[cfg(feature = "doctor")]
pub mod doctor;
mod error;
mod fleet;
mod history;
mod journal;
pub mod ledger;
mod task;
pub mod tool;
mod turn;
#[cfg(feature = "webhook")]
mod webhook;
#[cfg(feature = "x402")]
pub mod x402;

pub use a2ax_client::{
    health::{AgentState, AgentStatus},
    timeline::{self, Timeline},
};
pub use a2ax_proto::approval::{
    Approval, ApprovalState, AuditEntry, Decision, Need, Pause, Policy, Question, ToolCall, Verdict,
};
pub use approvals::Approvals;
pub use cache::Cache;
pub use chain::{Chain, ChainEnd, ChainSyntax, Step};
pub use error::Error;
pub use fleet::{Fleet, FleetBuilder, Sent};
pub use history::{History, HistoryEntry};
pub use journal::{Journal, Thread};
#[cfg(feature = "sqlite")]
pub use ledger::SqliteLedger;
pub use ledger::{Ledger, MemoryLedger, SentFilter, SentTask};
pub use task::TaskHandle;
pub use tool::{AgentTool, ToolResult};
pub use turn::{Progress, Turn, TurnStatus};
#[cfg(feature = "webhook")]
pub use webhook::Webhook;

/// The key in a message's metadata that names the skill asked for. A2A has no field for it, and
/// agents written for a2a-query look here.
pub const SKILL_KEY: &str = "a2aq/skillId";

/// Values as they come. It can be awaited with `futures`' `StreamExt::next`.
pub type Updates<T> = futures_util::stream::BoxStream<'static, T>;

/// At most `limit` characters, followed by `…` if there were more.
fn clipped(mut text: String, limit: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(limit) {
        text.replace_range(end.., "…");
    }
    text
}
