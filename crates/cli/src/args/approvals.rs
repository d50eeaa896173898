//! The arguments of `a2ax approvals`.

use clap::Subcommand;

use super::connection::FreshnessFlags;

#[derive(Subcommand)]
pub enum ApprovalsCommand {
    /// List what waits for a decision, the longest waiting first
    List(FreshnessFlags),
    /// Answer a question, and return once the agent has the answer
    Approve {
        /// The approval's id, whole or as `approvals list` shows it; or `last` for the task last sent from here
        id: String,
        /// The answer [default: approved]
        text: Vec<String>,
        /// Wait until the task ends or pauses again
        #[arg(long)]
        wait: bool,
    },
    /// Turn a question down. A hub cancels the task; otherwise nothing is sent
    Deny {
        /// The approval's id, whole or as `approvals list` shows it; or `last` for the task last sent from here
        id: String,
        /// Why
        reason: Vec<String>,
    },
    /// Show who decided what, newest first
    Audit {
        /// At most this many entries
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: usize,
    },
}
