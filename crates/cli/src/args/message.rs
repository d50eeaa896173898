//! The arguments of the commands that send messages to one agent.

use std::path::PathBuf;

use clap::Args;

use super::{connection::ConnectionFlags, decision::DecisionFlags};

#[derive(Args)]
pub struct Send {
    #[command(flatten)]
    pub draft: Draft,
    /// Answer this task
    #[arg(long, value_name = "ID")]
    pub task_id: Option<String>,
    /// Answer this agent's paused task if there is one, or else stay in the last conversation
    #[arg(short = 'c', long = "continue", conflicts_with_all = ["task_id", "context_id"])]
    pub continuing: bool,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

#[derive(Args)]
pub struct Chat {
    /// Go on from the last conversation with this agent
    #[arg(short = 'c', long = "continue", conflicts_with = "context_id")]
    pub continuing: bool,
    /// Go on in this conversation
    #[arg(long, value_name = "ID")]
    pub context_id: Option<String>,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

/// A message, and what to do with its outcome.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub struct Draft {
    /// The words to send, or - for standard input
    pub text: Vec<String>,
    /// Attach a file's bytes, or a URL for the agent to fetch (repeatable)
    #[arg(long = "file", value_name = "PATH|URL")]
    pub files: Vec<String>,
    /// Attach JSON (repeatable)
    #[arg(long, value_name = "JSON|@PATH", allow_negative_numbers = true)]
    pub data: Vec<String>,
    /// Add text to the message's metadata (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub metadata: Vec<String>,
    /// Ask for one of the card's skills
    #[arg(long, value_name = "ID")]
    pub skill: Option<String>,
    /// Stay in this conversation
    #[arg(long, value_name = "ID")]
    pub context_id: Option<String>,
    /// The media types to accept, with commas (repeatable)
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    pub accept: Vec<String>,
    /// Keep only the newest N messages of the history
    #[arg(long, value_name = "N")]
    pub history_length: Option<u32>,
    /// Save the files that come back in this folder
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Print the task as soon as it exists, and do not wait
    #[arg(long, visible_alias = "async", conflicts_with_all = ["stream", "save"])]
    pub return_immediately: bool,
    /// Print each event as it comes
    #[arg(long)]
    pub stream: bool,
    /// Answer only if the task is still in this pause, which `task get -o reading` names
    #[arg(long, value_name = "KEY", help_heading = "Decision")]
    pub pause: Option<String>,
    #[command(flatten)]
    pub decision: DecisionFlags,
    #[command(flatten)]
    pub webhook: Webhook,
}

impl Draft {
    pub fn has_content(&self) -> bool {
        !(self.text.is_empty() && self.files.is_empty() && self.data.is_empty())
    }
}

/// A webhook that goes along with the message. The flags are those of `task push create`.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub struct Webhook {
    /// Have the agent post the task's events to this webhook
    #[arg(long, value_name = "WEBHOOK", visible_alias = "webhook", help_heading = "Webhook")]
    pub push_url: Option<String>,
    /// A name for this webhook [default: the agent chooses]
    #[arg(long, value_name = "ID", requires = "push_url", help_heading = "Webhook")]
    pub push_id: Option<String>,
    /// For the agent to send back in X-A2A-Notification-Token [env: A2AX_PUSH_TOKEN]
    #[arg(long, value_name = "TOKEN", requires = "push_url", allow_hyphen_values = true, help_heading = "Webhook")]
    pub push_token: Option<String>,
    /// For the agent to send back in Authorization [env: A2AX_PUSH_CREDENTIALS]
    #[arg(long, value_name = "SECRET", requires = "push_url", allow_hyphen_values = true, help_heading = "Webhook")]
    pub push_auth_credentials: Option<String>,
    /// The scheme of those credentials [default: Bearer]
    #[arg(long, value_name = "SCHEME", requires = "push_url", help_heading = "Webhook")]
    pub push_auth_scheme: Option<String>,
}
