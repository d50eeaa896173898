//! The arguments of the commands that are built on a fleet or on the ledger.

use std::{path::PathBuf, time::Duration};

use clap::Args;

use super::{
    connection::{CommonFlags, FreshnessFlags, bound},
    decision::DecisionFlags,
};

#[derive(Args)]
pub struct Pending {
    /// Also list the tasks that have ended
    #[arg(long)]
    pub all: bool,
    /// First forget this task; its agent is not told (repeatable)
    #[arg(long, value_name = "ID")]
    pub forget: Vec<String>,
    /// First forget the finished tasks that were sent longer ago than this, such as 30d, with their audit entries
    #[arg(long, value_name = "AGE")]
    pub prune: Option<a2ax_config::RetentionPeriod>,
    #[command(flatten)]
    pub freshness: FreshnessFlags,
    #[command(flatten)]
    pub common: CommonFlags,
}

#[derive(Args)]
pub struct Broadcast {
    /// The words to send, or - for standard input
    #[arg(required = true)]
    pub text: Vec<String>,
    /// The agents' names, numbers or URLs, with commas
    #[arg(long, value_name = "A,B", value_delimiter = ',', required_unless_present = "all")]
    pub agents: Vec<String>,
    /// Send to every registered agent
    #[arg(long, conflicts_with = "agents")]
    pub all: bool,
    /// Stop waiting after this long, and print what has come; the tasks go on
    #[arg(long, value_name = "DURATION", value_parser = bound)]
    pub deadline: Option<Duration>,
    #[command(flatten)]
    pub common: CommonFlags,
}

#[derive(Args)]
pub struct Chain {
    /// The steps, as in 'scout "Find bugs" | worker "Fix {previous}"'
    pub steps: String,
    /// Wait for this task first, and take its answer as {previous}
    #[arg(long, value_name = "ID")]
    pub after: Option<String>,
    /// Answer that task's question with this
    #[arg(long, value_name = "TEXT", requires = "after")]
    pub answer: Option<String>,
    /// Attach a file's bytes or a URL to that answer (repeatable)
    #[arg(long = "file", value_name = "PATH|URL", requires = "after")]
    pub files: Vec<String>,
    /// Attach JSON to that answer (repeatable)
    #[arg(long, value_name = "JSON|@PATH", allow_negative_numbers = true, requires = "after")]
    pub data: Vec<String>,
    /// Decide only if it is still the question of this approval
    #[arg(long, value_name = "ID", requires = "after")]
    pub question: Option<String>,
    /// Take this file's text as the first step's {previous}
    #[arg(long, value_name = "FILE", conflicts_with = "after")]
    pub previous: Option<PathBuf>,
    /// Check the steps and print them, without calling any agent
    #[arg(long, conflicts_with = "after")]
    pub dry_run: bool,
    /// Stop waiting after this long; the task goes on
    #[arg(long, value_name = "DURATION", value_parser = bound)]
    pub deadline: Option<Duration>,
    #[command(flatten)]
    pub decision: DecisionFlags,
    #[command(flatten)]
    pub common: CommonFlags,
}

#[derive(Args)]
pub struct Mcp {
    /// Offer only these agents, with commas
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub agents: Vec<String>,
    /// Also let the model call any URL, private addresses included, without credentials
    #[arg(long, conflicts_with = "agents")]
    pub allow_any_url: bool,
    /// Let the model approve an agent's tool calls without asking you
    #[arg(long)]
    pub let_model_approve: bool,
    /// The most characters of answers in one result; the model can page through the rest
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_chars: u32,
    #[command(flatten)]
    pub common: CommonFlags,
}

#[derive(Args)]
pub struct Listen {
    /// Where to listen
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8090")]
    pub listen: String,
    /// Take only pushes with this token [default: a new one, which is printed]
    #[arg(long, env = "A2AX_PUSH_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    pub token: Option<String>,
}
