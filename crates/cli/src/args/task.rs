//! The arguments of `a2ax task`.

use std::path::PathBuf;

use a2ax_proto::{TaskState, Timestamp};
use clap::{Args, Subcommand};

use super::{message::Draft, since::since};

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is one, for the life of the process")]
pub enum TaskCommand {
    /// Show a task
    Get {
        /// The task
        id: String,
        /// Wait until it ends or pauses
        #[arg(long)]
        wait: bool,
        /// Keep only the newest N messages of the history
        #[arg(long, value_name = "N")]
        history_length: Option<u32>,
    },
    /// List tasks, newest first
    List(List),
    /// Find a hub's tasks by what was asked or answered, newest first
    Search(Search),
    /// Stop a task
    Cancel {
        /// The task
        id: String,
    },
    /// Print a task, then each event until it ends or pauses
    Subscribe {
        /// The task
        id: String,
        /// Go on through pauses, until it ends
        #[arg(long)]
        follow: bool,
    },
    /// Answer, approve or deny a task's question
    Reply {
        /// The task
        id: String,
        #[command(flatten)]
        draft: Draft,
    },
    /// Send the message that began a failed, rejected or canceled task again, as a new task
    Retry {
        /// The task
        id: String,
        /// Print the new task as soon as it exists, and do not wait
        #[arg(long, visible_alias = "async", conflicts_with = "stream")]
        return_immediately: bool,
        /// Print each event as it comes
        #[arg(long)]
        stream: bool,
    },
    /// Save a task's files
    Download {
        /// The task
        id: String,
        /// The folder; no file in it is ever overwritten
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
    /// Manage the webhooks that an agent tells about a task
    #[command(subcommand)]
    Push(Push),
}

impl TaskCommand {
    /// The task that it is about.
    pub fn task_id(&mut self) -> Option<&mut String> {
        match self {
            Self::List(_) | Self::Search(_) => None,
            Self::Get { id, .. }
            | Self::Cancel { id }
            | Self::Subscribe { id, .. }
            | Self::Reply { id, .. }
            | Self::Retry { id, .. }
            | Self::Download { id, .. }
            | Self::Push(
                Push::Create { task_id: id, .. }
                | Push::Get { task_id: id, .. }
                | Push::List { task_id: id }
                | Push::Delete { task_id: id, .. },
            ) => Some(id),
        }
    }
}

#[derive(Args)]
pub struct List {
    /// Only tasks in this state, such as working or input-required
    #[arg(long, value_name = "STATE")]
    pub status: Option<TaskState>,
    /// Only tasks of this conversation
    #[arg(long, value_name = "ID")]
    pub context_id: Option<String>,
    /// Only tasks whose status is this new, such as 1h, 2d, today, 2026-02-03 or 2026-02-03T04:05:06Z
    #[arg(long, value_name = "TIME", value_parser = since)]
    pub since: Option<Timestamp>,
    /// From 1 to 100; 0 leaves it to the agent
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=100))]
    pub page_size: Option<u32>,
    /// Go on from an earlier page
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    pub page_token: Option<String>,
    /// Fetch every page
    #[arg(long)]
    pub all: bool,
    /// Keep only the newest N messages of each history
    #[arg(long, value_name = "N")]
    pub history_length: Option<u32>,
    /// Include each task's artifacts
    #[arg(long)]
    pub include_artifacts: bool,
}

#[derive(Args)]
pub struct Search {
    /// Whole words that must all occur, or the id of a task or a conversation
    pub text: Vec<String>,
    /// Only the task with this id
    #[arg(long, value_name = "ID")]
    pub id: Option<String>,
    /// Only tasks of this conversation
    #[arg(long, value_name = "ID")]
    pub context_id: Option<String>,
    /// Only tasks of the agent with this name in the hub
    #[arg(long, value_name = "NAME")]
    pub hub_agent: Option<String>,
    /// Only this caller's tasks; only an operator finds another's
    #[arg(long, value_name = "NAME")]
    pub caller: Option<String>,
    /// Only tasks in one of these states, such as failed,rejected
    #[arg(long, value_name = "STATE", value_delimiter = ',')]
    pub status: Vec<TaskState>,
    /// Only tasks made since then, such as 1h, 2d, yesterday, 2026-02-03 or 2026-02-03T04:05:06Z
    #[arg(long, value_name = "TIME", value_parser = since)]
    pub since: Option<Timestamp>,
    /// Only tasks made before then
    #[arg(long, value_name = "TIME", value_parser = since)]
    pub until: Option<Timestamp>,
    /// From 1 to 100
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u8).range(1..=100))]
    pub page_size: u8,
    /// Go on from an earlier page
    #[arg(long, value_name = "TOKEN")]
    pub page_token: Option<String>,
    /// Fetch every page
    #[arg(long)]
    pub all: bool,
}

#[derive(Subcommand)]
pub enum Push {
    /// Register a webhook
    Create {
        /// The task
        task_id: String,
        /// The URL that the agent will post to
        webhook: String,
        /// A name for this webhook [default: the agent chooses]
        #[arg(long)]
        id: Option<String>,
        /// For the agent to send back in X-A2A-Notification-Token
        #[arg(long, env = "A2AX_PUSH_TOKEN", hide_env_values = true)]
        token: Option<String>,
        /// For the agent to send back in Authorization
        #[arg(long, value_name = "SECRET", env = "A2AX_PUSH_CREDENTIALS", hide_env_values = true)]
        auth_credentials: Option<String>,
        /// The scheme of those credentials
        #[arg(long, value_name = "SCHEME", default_value = "Bearer")]
        auth_scheme: String,
    },
    /// Show a webhook
    Get {
        /// The task
        task_id: String,
        /// The webhook's id
        id: String,
    },
    /// List a task's webhooks
    List {
        /// The task
        task_id: String,
    },
    /// Remove a webhook
    Delete {
        /// The task
        task_id: String,
        /// The webhook's id
        id: String,
    },
}
