//! The arguments of `a2ax approvals`.

use clap::{Args, Subcommand};

use super::connection::FreshnessFlags;

#[derive(Subcommand)]
pub enum ApprovalsCommand {
    /// List what waits for a decision, the longest waiting first
    List(FreshnessFlags),
    /// Approve or answer a question, and return once the agent has that
    Approve(Approve),
    /// Deny a question. A tool call is declined at its agent; otherwise nothing is sent, and a hub cancels the task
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

#[derive(Args)]
pub struct Approve {
    /// The approval's id, whole or as `approvals list` shows it; or `last` for the task last sent from here
    pub id: String,
    /// An answer, in place of an approval
    pub text: Vec<String>,
    /// Answer with a file's bytes, or a URL for the agent to fetch (repeatable)
    #[arg(long = "file", value_name = "PATH|URL")]
    pub files: Vec<String>,
    /// Answer with JSON (repeatable)
    #[arg(long, value_name = "JSON|@PATH", allow_negative_numbers = true)]
    pub data: Vec<String>,
    /// Approve with these arguments in place of all of a call's own; N is its number among several (repeatable)
    #[arg(long, value_name = "[N=]JSON|@PATH")]
    pub arguments: Vec<String>,
    /// Wait until the task ends or pauses again
    #[arg(long)]
    pub wait: bool,
}
