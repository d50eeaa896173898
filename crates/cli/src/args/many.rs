use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{Args, Subcommand};

use super::{AgentCommand, Connection, duration};

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is one, for the life of the process")]
pub enum ManyCommand {
    /// Keep agents by name, each with its own credentials
    #[command(subcommand)]
    Agent(AgentCommand),
    /// List the tasks sent from here that have not ended
    Pending(Pending),
    /// Send one message to several agents at once, and wait for them all
    Broadcast(Broadcast),
    /// Call agents in a row, each with the answer of the one before
    Chain(Chain),
    /// Answer or deny the questions of tasks sent from here, or with -u those in a hub's inbox
    Approvals {
        #[command(subcommand)]
        command: ApprovalsCommand,
        #[command(flatten)]
        connection: Connection,
    },
    /// Talk with an agent
    Chat {
        /// Go on from the last conversation with this agent
        #[arg(short = 'c', long = "continue", conflicts_with = "context_id")]
        continuing: bool,
        /// Go on in this conversation
        #[arg(long, value_name = "ID")]
        context_id: Option<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Explain why an agent does not work. Given a card file as -u, check only that
    Doctor {
        /// Also send a message, which may start a task. Without TEXT, one that calls for several tokens
        #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = a2ax_fleet::doctor::SEVERAL_TOKENS)]
        send: Option<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Offer the registered agents as tools to an MCP host, over standard input and output
    Mcp(Mcp),
    /// Receive push notifications and print them
    Listen(Listen),
    /// Show or change the settings
    #[command(subcommand)]
    Config(ConfigCommand),
}

/// What commands about several agents take in place of the flags for one.
#[derive(Args)]
#[command(next_help_heading = "Agents", about = None, long_about = None)]
pub struct Shared {
    /// Also use the agents and settings in this project file
    #[arg(long, value_name = "FILE", env = "A2AX_CONFIG")]
    config: Option<OsString>,
    /// Bound connecting and each short call, never a stream or a long task; 0 is no bound
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// How often to repeat a call when that is safe
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
}

impl Shared {
    pub fn connection(&self) -> Connection {
        Connection { config: self.config.clone(), timeout: self.timeout, retries: self.retries, ..Default::default() }
    }
}

/// How far a list is checked with the agents. By default, as far as a moment allows.
#[derive(Args, Clone, Copy, Default)]
#[command(about = None, long_about = None)]
pub struct Freshness {
    /// Ask no agent, and show what was last seen
    #[arg(long, conflicts_with = "refresh")]
    pub offline: bool,
    /// Check every entry with its agent, however long that takes
    #[arg(long)]
    pub refresh: bool,
}

#[derive(Args)]
pub struct Pending {
    /// Also list the tasks that have ended
    #[arg(long)]
    pub all: bool,
    /// First forget this task; its agent is not told (repeatable)
    #[arg(long, value_name = "ID")]
    pub forget: Vec<String>,
    #[command(flatten)]
    pub freshness: Freshness,
    #[command(flatten)]
    pub shared: Shared,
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
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub deadline: Option<Duration>,
    #[command(flatten)]
    pub shared: Shared,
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
    /// Answer only if it is still the question of this approval
    #[arg(long, value_name = "ID", requires = "answer")]
    pub question: Option<String>,
    /// Take this file's text as the first step's {previous}
    #[arg(long, value_name = "FILE", conflicts_with = "after")]
    pub previous: Option<PathBuf>,
    /// Check the steps and print them, without calling any agent
    #[arg(long, conflicts_with = "after")]
    pub dry_run: bool,
    /// Stop waiting after this long; the task goes on
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub deadline: Option<Duration>,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Subcommand)]
pub enum ApprovalsCommand {
    /// List what waits for a decision, the longest waiting first
    List(Freshness),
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

#[derive(Args)]
pub struct Mcp {
    /// Offer only these agents, with commas
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub agents: Vec<String>,
    /// Also let the model call any URL, private addresses included, without credentials
    #[arg(long, conflicts_with = "agents")]
    pub allow_any_url: bool,
    /// The most characters of answers in one result; the model can page through the rest
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_chars: u32,
    #[command(flatten)]
    pub shared: Shared,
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

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Print every setting that is in effect
    Show(Shared),
    /// Print one setting
    Get {
        /// timeout, retries or card_ttl; or agents.NAME. and one of those or verify_tls
        key: String,
        #[command(flatten)]
        shared: Shared,
    },
    /// Change one of your own settings
    Set {
        /// timeout, retries or card_ttl; or agents.NAME. and one of those, verify_tls, bearer or api_key.
        /// A gateway's URL as NAME means the gateway and its agents
        key: String,
        /// Its value, or - for standard input. An empty bearer or api_key removes it
        value: String,
    },
}
